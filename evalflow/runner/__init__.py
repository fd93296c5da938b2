"""A whole run, and what surrounds its evaluations: provenance, the output folder and notices."""
