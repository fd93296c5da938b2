"""Task `path`."""
