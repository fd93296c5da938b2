"""Exporters send a result to another system."""
