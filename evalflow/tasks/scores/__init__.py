"""Task `scores`: each example has scores for each model, and there is no target."""
