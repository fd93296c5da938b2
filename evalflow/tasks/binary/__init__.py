"""Task `binary`."""
