"""The SQL of `filter` and `columns`.

A text file's columns have no types, so each expression gets the types that make it work, starting from those that
the cells suggest: `age > 30` compares numbers and `zip = '010'` compares text.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Literal

import polars as pl

from evalflow.config.model import DatasetSpec
from evalflow.data.sources import convert, dates
from evalflow.data.sources.column import Column, holds_text
from evalflow.data.sources.convert_time import as_time
from evalflow.data.sources.failures import cause
from evalflow.errors import ConfigError

Reading = Literal["own", "text", "number", "time", "truth"]

_IDENTIFIER = r'(?:"(?:[^"]|"")*"|[^\W\d]\w*)'
_TOKEN = re.compile(rf"'(?:[^']|'')*'|\.?\d[\w.]*|(?P<name>{_IDENTIFIER}(?:\.{_IDENTIFIER})*)")
_QUOTED_NUMBER = re.compile(r"' *[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)? *'")
_FRACTION = re.compile(r"\d*\.\d*")
_ORDERING_BEFORE = re.compile(r"((?<![-<>#])[<>]=?|\bBETWEEN|\bAND)[\s(]*$", re.IGNORECASE)
_ORDERING_AFTER = re.compile(r"[\s)]*(<(?!=?>)|>|(NOT\s+)?BETWEEN\b)", re.IGNORECASE)
_EXAMPLES: dict[Reading, pl.DataType] = {
    "text": pl.String(),
    "number": pl.Float64(),
    "time": pl.Datetime("us"),
    "truth": pl.Boolean(),
}
_MOST_TRIALS = 256
_RESULT = "evalflow:result"


def _as_one_name(token: re.Match[str]) -> str:
    """Nested fields are columns with dots in their names: request.region becomes "request.region"."""
    parts = re.findall(_IDENTIFIER, token["name"] or "")
    if parts[1:] or token[0].lower() == "user":  # bare, the parser takes it for a function that Polars lacks
        return '"' + ".".join(part[1:-1] if part[0] == '"' else part for part in parts) + '"'
    return token[0]


def _quoted_numbers(sql: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(sql) if _QUOTED_NUMBER.fullmatch(token[0])]


def _is_bound(token: re.Match[str]) -> bool:
    """Whether it stands beside `<`, `>` or `BETWEEN`."""
    sql = token.string
    return bool(_ORDERING_BEFORE.search(sql, 0, token.start()) or _ORDERING_AFTER.match(sql, token.end()))


@dataclass(frozen=True)
class Expression:
    label: str  # for messages
    sql: str
    inputs: list[str]

    @classmethod
    def parse(cls, written: str, label: str, spec: DatasetSpec) -> "Expression":
        sql = _TOKEN.sub(_as_one_name, written)
        try:
            return cls(label, sql, list(dict.fromkeys(pl.sql_expr(sql).meta.root_names())))
        except pl.exceptions.PolarsError as error:
            raise ConfigError(f"{label} is not a SQL expression: {cause(error, spec)}.") from None

    def _run(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        # Only a whole query knows its columns' types, and so can compare a date with '2026-01-31'.
        return frame.sql(f'SELECT *, ({self.sql}\n) AS "{_RESULT}" FROM self')

    def add_to(self, frame: pl.LazyFrame, columns: Sequence[Column], alias: str, spec: DatasetSpec) -> pl.LazyFrame:
        expression = self._with_numeric_bounds(columns, spec)
        options = [expression._listed_as(column) or _readings(column) for column in columns]
        readings = expression._choose(columns, options, spec)
        typed = (_READERS[way](column).alias(column.name) for column, way in zip(columns, readings, strict=True))
        result = expression._run(frame.with_columns(typed))
        return result.select(*frame.drop(alias, strict=False).collect_schema(), pl.col(_RESULT).alias(alias))

    def _with_numeric_bounds(self, columns: Sequence[Column], spec: DatasetSpec) -> "Expression":
        """In `age > '5'` the quotes must not make text of a column of numbers: as text, 10 comes before 5."""
        quoted = _quoted_numbers(self.sql)
        if not (bounds := list(filter(_is_bound, quoted))):
            return self
        options = [[way for way in ways if way != "number" or way == ways[0]] for ways in map(_readings, columns)]
        nulls, numbers = {token.start(): "NULL" for token in quoted}, {}
        for bound in bounds:
            with suppress(ConfigError):
                # A fraction, since Polars would compare a date with a whole number.
                self._respelled(nulls | {bound.start(): "1.5"})._choose(columns, options, spec)
                numbers[bound.start()] = f"({bound[0][1:-1]})"
        return self._respelled(numbers)

    def _respelled(self, tokens: dict[int, str]) -> "Expression":
        """With other text for the tokens that start at these places."""
        return replace(self, sql=_TOKEN.sub(lambda token: tokens.get(token.start(), token[0]), self.sql))

    def _listed_as(self, column: Column) -> list[Reading]:
        """`IN` takes any type, so there the list has to say whether 010 is meant as ten or as a code."""
        listed = re.search(rf"(?<!\w){re.escape(column.name)}\"?\s+(?i:(?:NOT\s+)?IN)\s*\(\s*('|[-\d])", self.sql)
        if listed is None or not holds_text(column.dtype):
            return []
        if listed[1] != "'":
            return ["number"]
        return sorted(_readings(column), key=lambda way: way == "number")

    def _choose(
        self, columns: Sequence[Column], options: list[list[Reading]], spec: DatasetSpec
    ) -> tuple[Reading, ...]:
        # Polars refuses `text > 2`, but reads `text > 2.5` as `text > '2.5'`. So the types must suit whole numbers too.
        fractions = {token.start(): "1" for token in _TOKEN.finditer(self.sql) if _FRACTION.fullmatch(token[0])}
        probes, errors = [self, self._respelled(fractions)] if fractions else [self], []
        for readings in _trials(options):
            schema = {col.name: _EXAMPLES.get(way, col.dtype) for col, way in zip(columns, readings, strict=True)}
            try:
                for probe in probes:
                    probe._run(pl.DataFrame(schema=schema or {"": pl.Null}).clear(1).lazy()).collect()
            except pl.exceptions.PolarsError as error:
                errors.append(error)
            else:
                return readings
        raise ConfigError(f"{self.label} cannot be computed: {cause(errors[0], spec)}.")


def _trials(options: list[list[Reading]]) -> Iterator[tuple[Reading, ...]]:
    """Combinations of readings, those that depart least from the likeliest first."""
    ranks = islice(product(*(range(len(ways)) for ways in options)), 100_000)
    for chosen in sorted(ranks, key=lambda ranks: (sum(map(bool, ranks)), sum(ranks)))[:_MOST_TRIALS]:
        yield tuple(ways[rank] for ways, rank in zip(options, chosen, strict=True))


def _readings(column: Column) -> list[Reading]:
    """The ways to read a column, the likeliest first."""
    if not holds_text(column.dtype):
        return ["own"]
    sample = column.sample()
    is_truth = bool(sample) and all(cell.lower() in ("true", "false") for cell in sample)
    is_time = bool(sample) and (dates.looks_like_date(sample[0]) or _fits_date_format(column, sample[0]))
    suggested: list[Reading] = ["truth"] if is_truth else ["time"] if is_time else []
    if not column.table.is_text:
        return ["text", *suggested, "number"]
    if suggested:
        return [*suggested, "text"]
    is_numeric = convert.starts_as_numbers(column) and not convert.holds_codes(column)
    return ["number", "text"] if is_numeric else ["text", "number"]


def _fits_date_format(column: Column, cell: str) -> bool:
    spelling = column.spec.date_format
    return spelling is not None and dates.fits(cell, spelling)


def _as_sql_number(column: Column) -> pl.Expr:
    """Whole numbers stay whole, so that long ids keep every digit and 7 is not written as 7.0."""
    whole = column.text.cast(pl.Int64, strict=False)
    return convert.as_number(column).fill_nan(None) if column.ask(column.is_unread(whole).any()) else whole


_READERS: dict[Reading, Callable[[Column], pl.Expr]] = {
    # Polars holds NaN to be greater than every number; to SQL's users it is a missing value.
    "own": lambda column: column.cells.fill_nan(None) if column.dtype.is_float() else column.cells,
    "text": lambda column: convert.as_text(column).cast(pl.String),
    "number": _as_sql_number,
    "time": as_time,
    "truth": lambda column: convert.as_number(column).cast(pl.Boolean),
}
