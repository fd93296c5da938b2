"""Works out what separates a delimited file's fields, and which line is its header."""

import csv
import io
import re
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, pairwise

from evalflow.errors import ConfigError, DataError
from evalflow.sources.header import SEARCHED_ROWS, Fitness, find_header, is_blank, names_and_start
from evalflow.sources.table import folded
from evalflow.spec.sections import DatasetSpec

# With decimal commas a file splits evenly at commas too, so the comma loses a tie.
_SEPARATORS = "\t;|,"
_SEARCHED_BYTES = 1 << 18
# Each name costs time and memory while the header is looked for.
_MOST_COLUMNS = 200_000
_SPACED_CELL = r'(?:"[^"]*"|[-+.\de]+|NA|nan|TRUE|FALSE)'
_SPACED_ROW = re.compile(f"{_SPACED_CELL}(?: {_SPACED_CELL})+")
_LIMIT_LOCK = threading.Lock()


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    preamble: bytes  # everything down to the end of the header
    sample: list[list[str]]  # the first rows below it

    @property
    def header_line(self) -> bytes:
        return self.preamble[:-1].rpartition(b"\n")[2]


@contextmanager
def records(text: str, separator: str, *, strict: bool) -> Iterator[Iterator[tuple[int, list[str] | None]]]:
    """Each record with the line that it starts on, from 0. A record with broken quotes is None."""
    # Python's limit, of 128 KB, is less than a prompt may need. It is the whole process's, so it is put back.
    with _LIMIT_LOCK:
        limit = csv.field_size_limit(2**31 - 1)
        try:
            yield _records(text, separator, strict=strict)
        finally:
            csv.field_size_limit(limit)


def _records(text: str, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str] | None]]:
    if '" ' in text and separator != " ":
        text = re.sub(rf'" +(?={re.escape(separator)}|\n)', '"', text)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    while True:
        line = reader.line_num
        try:
            yield line, next(reader)
        except csv.Error:
            yield line, None
        except StopIteration:
            return


def _named_separator(spec: DatasetSpec) -> str | None:
    if spec.separator in ('"', "\r", "\n"):
        raise ConfigError(f"`separator` cannot be {spec.separator!r}. Name what stands between cells, such as ';'.")
    return spec.separator or ("\t" if spec.format == "tsv" else None)


def find_layout(block: bytes, spec: DatasetSpec, expected: Collection[str]) -> Layout:
    lines = block[: block.find(b"\n", _SEARCHED_BYTES) + 1 or None].split(b"\n", 2 * SEARCHED_ROWS)[:-1]
    text = b"\n".join(lines).decode(errors="replace") + "\n"
    separators = _named_separator(spec) or [mark for mark in _SEPARATORS if mark in text] or _space_or_comma(text)
    separator = separators[0]
    if len(separators) > 1:  # names that are declared fit only the right one
        trial = spec.model_copy(update={"header": True})
        separator = max(separators, key=lambda mark: _layout_with(mark, text, lines, trial, expected)[0])
    layout = _layout_with(separator, text, lines, spec, expected)[1]
    if len(layout.names) == 1 and not _named_separator(spec) and any(len(row) > 1 for row in layout.sample):
        return _layout_with(";", text, lines, spec, expected)[1]  # a spreadsheet leaves decimal commas unquoted
    return layout


def _space_or_comma(text: str) -> str:
    """NumPy's savetxt and R's write.table put spaces between numbers, and between words in quotes."""
    first, *rows = text.removeprefix("# ").splitlines()
    return " " if rows and " " in first.strip() and all(map(_SPACED_ROW.fullmatch, rows)) else ","


def _layout_with(
    separator: str, text: str, lines: list[bytes], spec: DatasetSpec, expected: Collection[str]
) -> tuple[Fitness, Layout]:
    with records(text, separator, strict=False) as parsed:
        found = list(islice(parsed, SEARCHED_ROWS))
    rows = [[] if row is None or lines[line].lower().startswith(b"sep=") else row for line, row in found]
    if max(map(len, rows)) > _MOST_COLUMNS:
        raise DataError(
            f"A line at the top of the file has more than {_MOST_COLUMNS:,} fields, which is the limit. "
            "Check that it is a table with one row on each line, or set `separator`."
        )
    uncommented = [_uncommented(row, separator, expected) for row in rows]
    fitness, index = find_header(uncommented, expected)
    names, start = names_and_start([*rows[:index], uncommented[index], *rows[index + 1 :]], index, spec, expected)
    end = found[start][0] if start < len(found) else len(lines)
    sample = [row for row in rows[start:] if not is_blank(row)]
    is_quoted = end < len(lines) and lines[end].startswith(b'"')
    if _has_row_names(names, sample, may_be_split=separator == "," and not is_quoted):
        names = ["", *names]
    preamble = b"".join(line + b"\n" for line in lines[:end])
    return fitness, Layout(separator, _fit_to_rows(names, sample), preamble, sample)


def _uncommented(row: list[str], separator: str, expected: Collection[str]) -> list[str]:
    """NumPy writes `# ` before the header."""
    if not row or not row[0].startswith("#") or folded(row[0]) in map(folded, expected):
        return row
    if row[0] == "#":
        return row[1:] if separator == " " else row
    return [row[0][1:], *row[1:]] if row[0][1] == " " or folded(row[0][1:]) in map(folded, expected) else row


def _has_row_names(names: list[str], sample: list[list[str]], *, may_be_split: bool) -> bool:
    """R's write.table gives them no name. A decimal comma without quotes also makes a row one field longer."""
    if (
        len(sample) < 2
        or any(len(row) != len(names) + 1 for row in sample)
        or not any(row[-1].strip() for row in sample)
    ):
        return False
    if len(names) < 2 or len({row[0] for row in sample}) < len(sample):
        return False
    are_whole = [all(re.fullmatch(r"-?\d+", cell) for cell in cells) for cells in zip(*sample, strict=True)]
    has_fractions = any(re.fullmatch(r"-?\d*\.\d+", cell) for cell in sample[0] + sample[1])
    return not may_be_split or has_fractions or not any(map(all, pairwise(are_whole)))


def _fit_to_rows(names: list[str], sample: list[list[str]]) -> list[str]:
    """Allow for a separator that ends every row but not the header, or the header alone."""
    if len(sample) > 1 and all(len(row) == len(names) + 1 and not row[-1].strip() for row in sample):
        return [*names, ""]
    if sample and names[-1:] == [""] and all(len(row) == len(names) - 1 for row in sample):
        return names[:-1]
    return names
