"""From datasets to checked rows."""
