"""Running a map or a reduce task."""
