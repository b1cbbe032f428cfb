"""The part of a stream that runs in a job's tasks."""
