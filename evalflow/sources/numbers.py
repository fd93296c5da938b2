"""Reads numbers as people write them: 1,234.5, 1.234,5, 12%, (3), $4."""

import re
from collections.abc import Iterable
from typing import Literal

import polars as pl

from evalflow.spec.sections import DatasetSpec

Mark = Literal[".", ","]

_PLAIN = re.compile(r"\s*([+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][+-]?\d+)?|NA)?\s*", re.ASCII)
# Reads as a fraction with one decimal mark, and as thousands with the other.
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_FRACTION = re.compile(r"[+-]?(?:\d+|[1-9]\d{0,2}(?:[.,\s']\d{3})+)([.,])\d+(?:[eE][+-]?\d+)?%?")
_MILLIONS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})+")
# As an array of one number prints: [0.93], tensor(0.93, device='cuda:0'), np.float32(0.93), array([0.93]).
_BARE = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
WRAPPED = (
    rf"^(?:\[+ *({_BARE}) *\]+"
    rf"|(?:tensor|tf\.Tensor|[aA]rray|(?:np|numpy)\.\w+)\(\[* *({_BARE}) *\]*(?:, *\w+=.*)?\))$"
)


def unwrapped(text: pl.Expr) -> pl.Expr:
    return text.str.replace(WRAPPED, "${1}${2}")


def is_plain_number(cell: str) -> bool:
    return _PLAIN.fullmatch(cell) is not None


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks of those cells that can be read in one way only."""
    marks = set()
    for cell in map(str.strip, cells):
        if millions := _MILLIONS.fullmatch(cell):
            marks.add("," if millions[1] == "." else ".")
        elif (fraction := _FRACTION.fullmatch(cell)) and not _EITHER_WAY.fullmatch(cell.removesuffix("%")):
            marks.add(fraction[1])
    return marks


def settle_mark(written: str, separator: str | None, marks: set[str]) -> Mark | None:
    """The decimal mark for a column of cells like 1,234, from the marks that the rest of the file shows."""
    if marks == {"."} or (written == "." and not marks and separator != ";"):
        return "."
    # In a workbook or in JSON, a real number is written with a point whatever the text around it uses.
    if marks == {","} and (written == "," or separator not in (None, ",")):
        return ","
    return None


def takes_points_as_decimal(spec: DatasetSpec, separator: str, cells: Iterable[str]) -> bool:
    return (spec.decimal or settle_mark(".", separator, marks_shown(cells))) == "."


def is_code(text: pl.Expr) -> pl.Expr:
    return text.str.contains(r"^\s*0\d")


def plain(text: pl.Expr, mark: Mark) -> pl.Expr:
    if mark == ",":
        text = pl.when(~text.str.contains(".", literal=True)).then(text.str.replace(",", ".", literal=True))
    return text.cast(pl.Float64, strict=False)


def to_number(text: pl.Expr, mark: Mark) -> pl.Expr:
    """Null where the cell is no number. Only the cells that are not plain go through the slow patterns."""
    quick = plain(text, mark)
    return pl.coalesce(quick, _decorated(pl.when(quick.is_null()).then(text), mark))


def in_either_style(text: pl.Expr) -> pl.Expr:
    return pl.coalesce(to_number(text, "."), to_number(text, ","))


def _decorated(text: pl.Expr, mark: Mark) -> pl.Expr:
    thousands = "[, '’]" if mark == "." else "[. '’]"
    # Groups of two digits before the last group are the Indian way.
    whole = rf"\d*|[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+|[1-9]\d?(?:,\d\d)+{thousands}\d{{3}}"
    pattern = rf"^([+-]?)[$€£¥]? ?(-?)((?:{whole})(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?) ?(?:[$€£¥]|(%))?$"
    text = text.str.normalize("NFKC").str.strip_chars().str.replace("−", "-", literal=True)
    text = unwrapped(text).str.replace(r"^\((.+)\)$|^(.*\d)-$", "-$1$2")
    # Appending an exponent divides by 100 without a second rounding.
    digits = text.str.replace(pattern, "$1$2$3$4").str.replace_all(thousands, "").str.replace("%", "e-2", literal=True)
    return pl.when(text.str.contains(rf"{pattern}|^[+-]?(?i:inf|infinity)$")).then(plain(digits, mark))
