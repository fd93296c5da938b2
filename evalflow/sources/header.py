"""Finds the header among a table's first rows, below any titles and notes."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from evalflow.sources.table import folded

SEARCHED_ROWS = 100

_TOTAL = re.compile(r"(grand |overall )?(totals?|totale?|sum|summe|gesamt)\b:?", re.IGNORECASE)

Row = Sequence[str]


class Fitness(NamedTuple):
    """How much a row looks like the header. Each field decides only where those before it tie."""

    named_columns: int = 0  # how many of the config's columns it names
    is_full: bool = False  # as wide and as filled as the usual row
    has_several_columns: bool = False
    share_of_same_width: float = 0  # among the rows
    usual_width: int = 0


def is_blank(row: Row) -> bool:
    return not "".join(row).strip()


def says_total(row: Row) -> bool:
    return any(_TOTAL.fullmatch(cell.strip()) for cell in row)


def find_header(rows: Sequence[Row], expected: Collection[str]) -> tuple[Fitness, int]:
    """The first of the rows that look most like the header, and its fitness, to compare separators or sheets by."""
    filled = {index: row for index, row in enumerate(rows) if not is_blank(row)}
    if not filled:
        return Fitness(), 0
    widths = Counter(len(row) for row in filled.values())
    usual = max(widths, key=lambda width: (widths[width], width))
    counts = {index: sum(1 for cell in row if cell.strip()) for index, row in filled.items()}
    typical = sorted(counts.values())[len(counts) // 2]
    keys = {folded(column) for column in expected}

    def fitness(index: int) -> Fitness:
        row = filled[index]
        named = len(keys.intersection(map(folded, row))) if keys else 0
        # The first name is missing where pandas or R saved an index. A title fills one cell, or has another width.
        has_index = len(row) > 1 and not row[0].strip() and counts[index] == len(row) - 1
        is_full = abs(len(row) - usual) <= 1 and counts[index] + has_index >= typical
        share_of_same_width = widths[len(row)] / len(filled) if is_full else 0
        return Fitness(named, is_full, usual > 1, share_of_same_width, usual)

    def preference(index: int) -> tuple[int, bool, int]:
        of_row = fitness(index)
        return of_row.named_columns, of_row.is_full, -index

    best = max(filled, key=preference)
    return fitness(best), best
