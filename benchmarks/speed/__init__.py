"""Whole-process timings of evalflow beside its peers."""
