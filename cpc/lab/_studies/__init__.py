"""What to run, and where."""
