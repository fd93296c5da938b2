"""The result of a run: all that reports and history read."""
