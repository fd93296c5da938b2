"""Finds the tasks and the metrics of a run."""
