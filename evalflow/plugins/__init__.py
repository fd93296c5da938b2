"""Finds the tasks, the metrics and the exporters of a run."""
