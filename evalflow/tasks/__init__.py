"""One folder for each task, with all that it knows. `task.py` says what that is."""
