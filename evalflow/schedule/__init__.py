"""Runs configs on their schedules, with a dated folder for each run and an index page."""
