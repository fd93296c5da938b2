"""The cheapest hash that spreads whole numbers evenly: one multiplication that overflows (Knuth)."""

FIBONACCI_FACTOR = 0x9E3779B97F4A7C15  # 2⁶⁴ over the golden ratio
