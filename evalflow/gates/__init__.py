"""Turns measurements into verdicts."""
