"""Reads a config: its text, its variables, its plugins, and then what it says."""
