"""What a metric is, how its id is written, and the formulas that several tasks share."""
