"""Models that are fitted here: regressions and estimators, with cross-validation. `interface.py` is the way in."""
