"""Task `multilabel`."""
