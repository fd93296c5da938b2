"""Works out what separates a delimited file's fields, and which line is its header."""

import csv
import io
import re
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from evalflow.errors import ConfigError, DataError
from evalflow.sources.header import SEARCHED_ROWS, Fitness, find_header, is_blank
from evalflow.sources.table import tidy
from evalflow.spec.sections import DatasetSpec

# With decimal commas a file splits evenly at commas too, so the comma loses a tie.
_SEPARATORS = "\t;|,"
_SEARCHED_BYTES = 1 << 18
# Each name costs time and memory while the header is looked for.
_MOST_COLUMNS = 200_000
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
    separators = _named_separator(spec) or [mark for mark in _SEPARATORS if mark in text] or ","
    options = (_layout_with(separator, text, lines, expected) for separator in separators)
    layout = max(options, key=lambda option: option[0])[1]
    if len(layout.names) == 1 and not _named_separator(spec) and any(len(row) > 1 for row in layout.sample):
        return _layout_with(";", text, lines, expected)[1]  # a spreadsheet leaves decimal commas unquoted
    return layout


def _layout_with(separator: str, text: str, lines: list[bytes], expected: Collection[str]) -> tuple[Fitness, Layout]:
    with records(text, separator, strict=False) as parsed:
        found = list(islice(parsed, SEARCHED_ROWS))
    rows = [[] if row is None or lines[line].lower().startswith(b"sep=") else row for line, row in found]
    if max(map(len, rows)) > _MOST_COLUMNS:
        raise DataError(
            f"A line at the top of the file has more than {_MOST_COLUMNS:,} fields, which is the limit. "
            "Check that it is a table with one row on each line, or set `separator`."
        )
    fitness, index = find_header(rows, expected)
    end = found[index + 1][0] if index + 1 < len(found) else len(lines)
    sample = [row for row in rows[index + 1 :] if not is_blank(row)]
    names = _fit_to_rows([tidy(name) for name in rows[index]], sample)
    return fitness, Layout(separator, names, b"\n".join(lines[:end]) + b"\n", sample)


def _fit_to_rows(names: list[str], sample: list[list[str]]) -> list[str]:
    """Allow for a separator that ends every row but not the header, or the header alone."""
    if len(sample) > 1 and all(len(row) == len(names) + 1 and not row[-1].strip() for row in sample):
        return [*names, ""]
    if sample and names[-1:] == [""] and all(len(row) == len(names) - 1 for row in sample):
        return names[:-1]
    return names
