"""Reduces rows to summaries, and evaluates formulas over them."""
