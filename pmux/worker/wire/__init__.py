"""The messages between a dispatcher, its workers and their peers."""
