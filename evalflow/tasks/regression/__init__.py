"""Task `regression`."""
