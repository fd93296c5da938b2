"""Task `drift`: how the columns of today's rows differ from those of a reference."""
