"""Task `multiclass`."""
