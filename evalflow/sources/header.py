"""Finds the header among a table's first rows, below any titles and notes."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from evalflow.errors import DataError, counted
from evalflow.sources.missing import spells_missing
from evalflow.sources.table import folded, is_numbered, numbered_names, tidy
from evalflow.spec.sections import DatasetSpec

SEARCHED_ROWS = 100

_TOTAL = re.compile(r"(grand |overall )?(totals?|totale?|sum|summe|gesamt)\b:?", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")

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


def names_and_start(
    rows: Sequence[Row], index: int, spec: DatasetSpec, expected: Collection[str]
) -> tuple[list[str], int]:
    """The columns' names and the first row of data, where the row at `index` looks most like a header."""
    names = [tidy(name) for name in rows[index]] if rows else []
    is_absent = _is_data(names, rows[index + 1 :], expected) if spec.header is None else spec.header is not True
    if not (is_absent and names):
        return names, index + 1
    given = spec.header if isinstance(spec.header, list) else numbered_names(len(names))
    if list(map(folded, given)) == list(map(folded, names)):
        return given, index + 1
    if len(given) != len(names):
        raise DataError(
            f"`header` has {counted(len(given), 'name')}, but the rows have {counted(len(names), 'field')}. Name each."
        )
    is_note = [is_blank(row) or (row[0].startswith("#") and len(row) != len(names)) for row in rows]
    return given, is_note.index(False) if False in is_note else 0


def _is_data(first: Row, below: Sequence[Row], expected: Collection[str]) -> bool:
    """Whether a row is like those below it: numbers above numbers, and labels that come again."""
    if {folded(column) for column in expected}.intersection(map(folded, first)):
        return False
    rows = [[tidy(cell) for cell in row] for row in below if len(row) == len(first)]
    numbers = []
    labels_recur = []
    for name, cells in zip(first, zip(*rows, strict=True), strict=False):
        filled = [cell for cell in cells if not spells_missing(cell)]
        if filled and all(map(_NUMBER.fullmatch, filled)):
            if not (_NUMBER.fullmatch(name) or spells_missing(name)):
                return False
            numbers.append(name)
        elif len(set(filled)) * 10 <= len(filled) and name not in filled and not spells_missing(name):
            return False
        else:
            labels_recur.append(name in filled)
    if any(map(is_numbered, expected)):
        return bool(numbers) or (bool(labels_recur) and all(labels_recur))
    # pandas numbers its columns from 0, and classes may name theirs.
    named = [name for name in numbers if name]
    counts_up = any(named == [str(start + step) for step in range(len(named))] for start in (0, 1))
    return not counts_up
