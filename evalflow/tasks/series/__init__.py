"""Task `series`."""
