"""The part of a rule that runs on the hosts."""
