"""Task `count`."""
