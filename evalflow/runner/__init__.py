"""A whole run: its evaluations, its provenance, and the delivery of its result to the outputs."""
