"""`pmux count` and rules: totals of records by key."""
