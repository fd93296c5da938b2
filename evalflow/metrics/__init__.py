"""The metric registry and the built-in metrics."""
