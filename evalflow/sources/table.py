"""What every reader is asked for, and what it hands back."""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from evalflow.errors import DataError, counted, listing, suggest
from evalflow.sources.dataset import Kind
from evalflow.spec.sections import DatasetSpec

# Read when no column is asked for, because a frame without columns has no rows to count.
STAND_IN = "evalflow:stand-in"
# Past so many faulty lines, reading on only to count them would take minutes.
MOST_COUNTED = 100_000


@dataclass(frozen=True)
class Request:
    name: str
    spec: DatasetSpec
    # The source's columns as the config spells them, with the kinds that each is needed as.
    columns: Mapping[str, Collection[Kind]]
    scratch: Path
    parses_numbers: bool = True  # a CSV file's plain numbers may be parsed as they are read


@dataclass(frozen=True)
class SourceTable:
    """The requested columns, under the config's spelling, before they get the types of their roles."""

    frame: pl.LazyFrame
    rows: int
    locate: Callable[[int], str]
    fingerprint: Callable[[], str]
    # Text formats have no types of their own: their cells are judged by what they hold.
    is_text: bool = False
    separator: str | None = None
    # Cells from the first rows, of unrequested columns too, which show how the file writes its numbers.
    sample: Sequence[str] = ()
    # Each file whose last row says "Total", as the range of its rows.
    totalled: Sequence[range] = field(default_factory=tuple)
    # A request for only some of these columns might have found another sheet or header, or other cells.
    depends_on_request: bool = False
    # Of a source with types: a frame that reads only these rows.
    rows_in: Callable[[range], pl.LazyFrame] | None = None


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\xa0", " ").strip()


def folded(name: str) -> str:
    return tidy(name).casefold()


def matches(column: str, names: Sequence[str]) -> list[int]:
    """Where a column is among the names: as spelled, or else without regard to letter case and padding."""
    exact = [position for position, name in enumerate(names) if name == column]
    key = folded(column)
    return exact or [position for position, name in enumerate(names) if folded(name) == key]


def numbered_names(width: int) -> list[str]:
    return [f"column_{number}" for number in range(1, width + 1)]


def is_numbered(name: str) -> bool:
    return re.fullmatch(r"column_\d+", name) is not None


def about_header(column: str, names: Sequence[str]) -> str:
    """What to add where a column is not found, and the header may be the cause."""
    if names and all(map(is_numbered, names)):
        return " The file seems to have no header: list its columns' names under the dataset's `header`."
    return " If the file has no header, set `header: false` on the dataset." if is_numbered(column) else ""


def position_of(column: str, names: Sequence[str], place: str) -> int:
    found = matches(column, names)
    if not found:
        advice = suggest(column, filter(None, names)) + about_header(column, names)
        raise DataError(f"{place} has no column {column!r}. {advice}".strip())
    if len(found) > 1:
        raise DataError(
            f"{place} has more than one column named {column!r} (columns {listing(at + 1 for at in found)}). "
            "Rename all but one of them."
        )
    return found[0]


def quoted(value: object) -> str:
    """A cell as messages show it: short, and with its control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def and_more(count: int, noun: str) -> str:
    """Nothing for one fault; otherwise ` (and 3 more rows)`."""
    if count > MOST_COUNTED:
        return f" (and at least {counted(MOST_COUNTED, f'more {noun}')})"
    return f" (and {counted(count - 1, f'more {noun}')})" if count > 1 else ""
