"""What each column of a dataset holds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from evalflow.config.model import DatasetSpec
from evalflow.data.dataset import Kind, Wanted
from evalflow.data.labels import canonical
from evalflow.data.sources import column_names, open_dataset, reading
from evalflow.data.sources.column import holds_text
from evalflow.data.sources.dates import looks_like_date
from evalflow.errors import DataError

_SAMPLED_ROWS = 50_000
_MOST_LABELS = 1000


@dataclass(frozen=True)
class Profile:
    name: str
    sample: pl.Series  # the same evenly spaced rows in every column
    missing: float  # this and the rest are of the whole column
    distinct: int
    labels: frozenset[str]  # empty if there are too many
    low: Any  # of a time, in days
    high: Any

    @property
    def words(self) -> set[str]:
        return words_of(self.name)

    @property
    def is_number(self) -> bool:
        return self.sample.dtype.is_numeric()

    @property
    def is_time(self) -> bool:
        return self.sample.dtype in (pl.Date, pl.Datetime)

    @property
    def is_list(self) -> bool:
        return self.sample.dtype.is_nested()

    @property
    def is_fractional(self) -> bool:
        return self.is_number and bool((self.sample % 1 != 0).any())

    @property
    def is_probability(self) -> bool:
        return self.is_fractional and self.low >= 0 and self.high <= 1

    @property
    def may_be_classes(self) -> bool:
        return bool(self.labels) and not (self.is_fractional or self.is_time)

    def sampled_labels(self) -> pl.Series:
        values = self.sample.drop_nulls().unique()
        return self.sample.replace_strict(values, list(map(canonical, values)), default=None, return_dtype=pl.String)


@dataclass(frozen=True)
class Survey:
    rows: int
    columns: list[Profile]
    unreadable: dict[str, DataError]


def words_of(name: str) -> set[str]:
    """`yPred_v2` has the words y, pred, v and 2."""
    return set(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def survey(spec: DatasetSpec, scratch: Path) -> Survey:
    names = column_names("data", spec)
    names = [name for name in names if not any(other.startswith(f"{name}.") for other in names)]
    rows = open_dataset("data", spec, [], scratch=scratch).rows
    if not rows:
        raise DataError("The data has no rows, so there is nothing to guess from.")
    unreadable: dict[str, DataError] = {}

    def profiles(columns: list[str], kind: Kind) -> Iterator[Profile]:
        """Read the columns together, and halve the group until those that cannot be read stand alone."""
        try:
            frame = open_dataset("data", spec, [Wanted(name, kind) for name in columns], scratch=scratch).frame
        except DataError as error:
            if len(columns) == 1:
                unreadable.setdefault(columns[0], error)
            else:
                yield from profiles(columns[: len(columns) // 2], kind)
                yield from profiles(columns[len(columns) // 2 :], kind)
        else:
            with reading("data", spec):
                yield from [_profile(name, frame.select(cells=Wanted(name, kind).alias), rows) for name in columns]

    found = {profile.name: profile for profile in profiles(names, "auto")}
    times = [name for name, profile in found.items() if looks_like_date(_first(profile))]
    lists = [name for name in names if name in unreadable or re.match(r"\[[-\d]", _first(found[name]))]
    read_again: dict[Kind, list[str]] = {"time": times, "vector": lists}
    for kind, columns in read_again.items():
        for name in columns:
            found.pop(name, None)
        found |= {profile.name: profile for profile in profiles(columns, kind)} if columns else {}
    unreadable = {name: error for name, error in unreadable.items() if name not in found}
    return Survey(rows, [found[name] for name in names if name in found and found[name].missing < 1], unreadable)


def _first(profile: Profile) -> str:
    return next(iter(profile.sample.drop_nulls()), "") if holds_text(profile.sample.dtype) else ""


def _range(frame: pl.LazyFrame, values: pl.Expr) -> tuple[Any, Any]:
    low, high = frame.select(low=values.min(), high=values.max()).collect().row(0)
    return low, high


def _profile(name: str, frame: pl.LazyFrame, rows: int) -> Profile:
    dtype, cells = frame.collect_schema()["cells"], pl.col("cells")
    frame = frame.select(cells.fill_nan(None)) if dtype.is_float() else frame
    sample = frame.gather_every(max(1, rows // _SAMPLED_ROWS)).collect().to_series()
    missing = frame.select(cells.is_null().mean()).collect().item()
    if dtype.is_nested():
        return Profile(name, sample, missing, rows, frozenset(), None, None)
    # Counting the distinct values of millions of scores would be slow, and would tell nothing.
    distinct = sample.drop_nulls().n_unique()
    if dtype in (pl.Date, pl.Datetime):
        days = cells.dt.date().to_physical()
        return Profile(name, sample, missing, distinct, frozenset(), *_range(frame, days))
    values = [] if distinct > _MOST_LABELS else frame.drop_nulls().unique().collect().to_series().to_list()
    low, high = _range(frame, cells) if dtype.is_numeric() else (None, None)
    labels = frozenset(map(canonical, values))
    return Profile(name, sample, missing, len(labels) or distinct, labels, low, high)
