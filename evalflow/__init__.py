"""May this model ship? Metrics with intervals, gates and reports from one config."""

__version__ = "0.1.0"
