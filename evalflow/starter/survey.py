"""What each column of a dataset holds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from evalflow.data.labels import canonical
from evalflow.data.profile import ColumnProfile
from evalflow.errors import DataError
from evalflow.sources import column_names, open_dataset, reading
from evalflow.sources.column import holds_text
from evalflow.sources.dataset import Kind, Wanted
from evalflow.sources.dates import looks_like_date
from evalflow.spec.sections import DatasetSpec

_SAMPLED_ROWS = 50_000  # ample for a guess, and quick
_MOST_LABELS = 1000  # a column with more distinct values is not taken for classes


@dataclass(frozen=True)
class Survey:
    rows: int
    columns: list[ColumnProfile]
    unreadable: dict[str, DataError]


def survey(spec: DatasetSpec, scratch: Path) -> Survey:
    names = column_names("data", spec)
    names = [name for name in names if not any(other.startswith(f"{name}.") for other in names)]
    rows = open_dataset("data", spec, [], scratch=scratch).rows
    if not rows:
        raise DataError("The data has no rows, so there is nothing to guess from.")
    unreadable: dict[str, DataError] = {}

    def profiles(columns: list[str], kind: Kind) -> Iterator[ColumnProfile]:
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


def _first(profile: ColumnProfile) -> str:
    return next(iter(profile.sample.drop_nulls()), "") if holds_text(profile.sample.dtype) else ""


def _range(frame: pl.LazyFrame, values: pl.Expr) -> tuple[Any, Any]:
    low, high = frame.select(low=values.min(), high=values.max()).collect().row(0)
    return low, high


def _profile(name: str, frame: pl.LazyFrame, rows: int) -> ColumnProfile:
    dtype = frame.collect_schema()["cells"]
    cells = pl.col("cells")
    frame = frame.select(cells.fill_nan(None)) if dtype.is_float() else frame
    sample = frame.gather_every(max(1, rows // _SAMPLED_ROWS)).collect().to_series()
    missing = frame.select(cells.is_null().mean()).collect().item()
    if dtype.is_nested():
        return ColumnProfile(name, sample, missing, rows, frozenset(), None, None)
    # Counting the distinct values of millions of scores would be slow, and would tell nothing.
    distinct = sample.drop_nulls().n_unique()
    if dtype in (pl.Date, pl.Datetime):
        days = cells.dt.date().to_physical()
        return ColumnProfile(name, sample, missing, distinct, frozenset(), *_range(frame, days))
    values = [] if distinct > _MOST_LABELS else frame.drop_nulls().unique().collect().to_series().to_list()
    low, high = _range(frame, cells) if dtype.is_numeric() else (None, None)
    labels = frozenset(map(canonical, values))
    return ColumnProfile(name, sample, missing, len(labels) or distinct, labels, low, high)
