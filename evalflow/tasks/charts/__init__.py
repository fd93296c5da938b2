"""What the charts of several tasks share."""
