"""Reading and totalling JSON Lines and CSV."""
