"""Finds slices where a model does badly. `finder.py` tells the steps."""
