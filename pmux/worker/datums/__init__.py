"""Running a pipeline's datums apart from each other."""
