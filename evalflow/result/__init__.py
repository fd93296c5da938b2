"""The records of a run: all that reports and the history read."""
