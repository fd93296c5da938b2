"""Parses one block of a delimited file.

Polars pads short rows, cuts long ones and loses rows to a stray quote, all in silence. So it gets only the blocks
whose shape has been checked; Python's own reader takes the others, and says what is wrong with them.
"""

from array import array
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalflow.errors import counted
from evalflow.sources.csv_layout import Layout, records
from evalflow.sources.header import is_blank, says_total
from evalflow.sources.staging import Batch
from evalflow.sources.table import MOST_COUNTED, quoted, tidy

_NEWLINE, _QUOTE, _SPACE, _ZERO = b'\n" 0'
_BROKEN_QUOTE = 'a quote (") is not closed, or text follows it. Double the quotes in a cell.'

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.intp]


class NotPlainNumbersError(Exception):
    """A column that began as plain numbers holds something else further down."""


@dataclass(frozen=True)
class BlockParser:
    layout: Layout
    positions: Mapping[str, int]
    dtypes: Mapping[str, pl.DataType]
    maybe_codes: Collection[str]  # columns read as numbers, in which 007 would show that they are not

    def __call__(self, block: bytes) -> Batch:
        trimmed = block.rstrip(b"\n") + b"\n" if block.endswith(b"\n\n") else block
        data = np.frombuffer(trimmed, np.uint8)
        ends = self._field_ends(trimmed, data)
        if ends is None or self._has_skipped_rows(trimmed, data, ends[:, -1]):
            return self._parse_carefully(block)
        try:
            frame = self._parse_quickly(trimmed)
        except pl.exceptions.ComputeError:
            return self._parse_carefully(block)
        if any(_may_hold_codes(data, _starts(ends, self.positions[column])) for column in self.maybe_codes):
            return self._parse_carefully(block)
        starts = _starts(ends, 0)
        lines: Sequence[int] = range(len(ends))
        line_count = int(np.count_nonzero(data == _NEWLINE)) if b'"' in trimmed else len(ends)
        if line_count > len(ends):
            lines = array("L", np.searchsorted(np.flatnonzero(data == _NEWLINE), starts).tolist())
        last = trimmed[starts[-1] :].decode(errors="replace").replace('"', "").split(self.layout.separator)
        return Batch(frame, lines, line_count + len(block) - len(trimmed), ends_in_total=says_total(last))

    def _field_ends(self, block: bytes, data: Bytes) -> Offsets | None:
        """Where each field of each row ends, if every row has the header's width and every quote is in its place."""
        separator = ord(self.layout.separator)
        width = len(self.layout.names)
        is_mark = data == separator
        is_mark |= data == _NEWLINE
        if b'"' in block:
            is_mark |= data == _QUOTE
            marks = np.flatnonzero(is_mark)
            is_quote = data[marks] == _QUOTE
            quotes = marks[is_quote]
            # Before the block's first byte comes its last, which is a line feed too.
            if len(quotes) % 2 or not (is_mark[quotes[::2] - 1].all() and is_mark[quotes[1::2] + 1].all()):
                return None
            marks = marks[~(np.logical_xor.accumulate(is_quote) | is_quote)]
        else:
            marks = np.flatnonzero(is_mark)
        if not width or len(marks) % width:
            return None
        ends_row = (data[marks] == _NEWLINE).reshape(-1, width)
        is_regular = ends_row[:, -1].all() and np.count_nonzero(ends_row) == len(ends_row)
        return marks.reshape(-1, width) if is_regular else None

    def _has_skipped_rows(self, block: bytes, data: Bytes, ends: Offsets) -> bool:
        """Whether there is a blank row, or a second header, as where files were joined end to end."""
        starts = np.concatenate(([0], ends[:-1] + 1))
        header = self.layout.header_line
        filler = f' \t\n"{self.layout.separator}'.encode()  # all that a blank row can hold
        is_filler = np.zeros(256, bool)
        is_filler[list(filler)] = True
        # A few bytes and the length rule out nearly every row, so that few need to be looked at whole.
        first = data[starts]
        like_header = np.flatnonzero(first == header[0]) if header else starts[:0]
        like_header = like_header[ends[like_header] - starts[like_header] == len(header)]
        like_blank = np.flatnonzero(is_filler[first])
        second = np.minimum(starts[like_blank] + 1, ends[like_blank])
        like_blank = like_blank[is_filler[data[second]] & is_filler[data[ends[like_blank] - 1]]]
        rows = (block[starts[row] : ends[row]] for row in (*like_header, *like_blank))
        return any(row == header or not row.strip(filler) for row in rows)

    def _parse_quickly(self, block: bytes) -> pl.DataFrame:
        schema: dict[str, pl.DataType] = {str(at): pl.String() for at in range(len(self.layout.names))}
        for column, position in self.positions.items():
            schema[str(position)] = self.dtypes[column]
        rows = pl.scan_csv(
            block,
            has_header=False,
            separator=self.layout.separator,
            schema=schema,
            null_values={name: "NA" for name, dtype in schema.items() if dtype == pl.Float64},
        )
        return rows.select(pl.col(str(at)).alias(column) for column, at in self.positions.items()).collect()

    def _parse_carefully(self, block: bytes) -> Batch:
        names = self.layout.names
        rows = []
        lines = array("L")
        faults = []
        text = block.rstrip(b"\n").decode() + "\n"
        with records(text, self.layout.separator, strict=True) as parsed:
            for line, row in parsed:
                if row is None:
                    faults.append((line, _BROKEN_QUOTE))
                elif len(names) == 1 and row == [""] and text.split("\n", line + 1)[line] == '""':
                    rows.append(row)  # how a missing value is written when there is only one column
                    lines.append(line)
                elif is_blank(row) or (tidy(row[0]) == names[0] and [tidy(cell) for cell in row] == names):
                    continue
                elif len(row) == len(names):
                    rows.append(row)
                    lines.append(line)
                else:
                    faults.append((line, self._misfit(row)))
                if len(faults) > MOST_COUNTED:
                    break
        cells = {column: [row[at] or None for row in rows] for column, at in self.positions.items()}
        frame = pl.DataFrame([self._typed(pl.Series(column, values, pl.String)) for column, values in cells.items()])
        return Batch(frame, lines, block.count(b"\n"), faults, ends_in_total=bool(rows) and says_total(rows[-1]))

    def _misfit(self, row: list[str]) -> str:
        width = len(self.layout.names)
        separator = self.layout.separator
        remedy = (
            f"Put quotes around cells that hold {separator!r}, or set `separator` or `header`."
            if len(row) > width
            else "Complete or remove the line; the file may have been cut short."
        )
        return f"{quoted(separator.join(row))} has {counted(len(row), 'field')}, but the header has {width}. {remedy}"

    def _typed(self, cells: pl.Series) -> pl.Series:
        if self.dtypes[cells.name] != pl.Float64:
            return cells.cast(self.dtypes[cells.name])
        cells = cells.str.strip_chars().replace(["", "NA"], None)
        numbers = cells.cast(pl.Float64, strict=False)
        has_codes = cells.name in self.maybe_codes and cells.str.contains(r"^0\d").any()
        if has_codes or numbers.null_count() > cells.null_count():
            raise NotPlainNumbersError
        return numbers


def _starts(ends: Offsets, position: int) -> Offsets:
    """Where the field at this position starts in each row."""
    return ends[:, position - 1] + 1 if position else np.concatenate(([0], ends[:-1, -1] + 1))


def _may_hold_codes(data: Bytes, starts: Offsets) -> bool:
    """Whether a cell starts with a zero and another digit, or with padding that could hide them."""
    starts = starts + (data[starts] == _QUOTE)
    starts += data[starts] == _SPACE
    first = data[starts]
    second = data[np.minimum(starts + 1, len(data) - 1)]
    is_digit = second - np.uint8(_ZERO) < 10  # bytes below the digits wrap around
    return bool(np.any((first == _SPACE) | ((first == _ZERO) & is_digit)))
