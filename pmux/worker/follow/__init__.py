"""A host's part in following logs."""
