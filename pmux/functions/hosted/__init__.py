"""The part that runs on the hosts."""
