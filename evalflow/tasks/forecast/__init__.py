"""Task `forecast`."""
