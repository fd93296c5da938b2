"""The charts and findings of each task, in a module named after it."""
