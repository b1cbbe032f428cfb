"""Running users' Python functions in a job's tasks."""
