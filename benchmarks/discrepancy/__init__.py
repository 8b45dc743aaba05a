"""Studies of the discrepancy, and of what a verdict says of it."""
