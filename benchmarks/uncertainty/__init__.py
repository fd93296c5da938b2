"""Simulations of the intervals and of the gate modes."""
