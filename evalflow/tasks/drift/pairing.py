"""For one slicing: which of the reference's rows each of today's slices is compared with."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from evalflow.core.columns import CLUSTER, FREQUENCY, WEIGHT
from evalflow.core.workers import Workers
from evalflow.data.rows import Rows
from evalflow.data.slicing import Slicing, find_slices
from evalflow.engine.terms import Array
from evalflow.errors import ConfigError, counted
from evalflow.result.records import Slice
from evalflow.sources.dates import looks_like_date
from evalflow.tasks.comparing import BothDatasets
from evalflow.tasks.drift.keys import DriftSpec
from evalflow.tasks.drift.periods import ReferencePeriods, cut_into_periods

_MOST_CELLS = 500_000  # slices by periods; each holds some twenty bins of every column that is being compared


class CellLayout(NamedTuple):
    """What is read of each row, beside its value. A row's cell is its slice × `width` + its period."""

    slices: int
    width: int  # the periods, and one more for the rows that lie in none
    columns: dict[str, pl.Expr]  # `cell` unless there is only one; `weight` and `squares` unless each is 1


class Side(NamedTuple):
    rows: Rows
    layout: CellLayout

    @property
    def workers(self) -> Workers:
        workers = self.rows.table.workers
        return workers if workers.remote else _InTurn()


class _InTurn:
    """On one machine the threads take a column each, which keeps them busy while it is read too."""

    remote = False

    def map(self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        return [function(*arguments) for arguments in calls]

    def gather(self, handles: list[Any]) -> list[Any]:
        return handles


@dataclass(frozen=True)
class Pairing:
    """Lists and arrays have an entry for each of today's slices."""

    slicing: Slicing
    today: Side
    reference: Side
    partners: Array  # the reference's slice; one past its last if it has none
    subjects: list[Hashable]  # the slice's place in time, if the slicing gives it one
    periods: ReferencePeriods | None
    # By how much clusters could raise a variance, at most.
    today_design_effect: Array
    reference_design_effect: Array


def pair_slices(both: BothDatasets[DriftSpec], position: int, *, needs_periods: bool) -> Pairing:
    """A slice meets the same slice of the reference. Periods do not come back, so one of those meets all of them."""
    own = both.own.slicings[position]
    other = both.reference.slicings[position]
    in_time = _columns_of_time(own, both.spec)
    lasting = [name for name in own.spec.names if name not in in_time]
    group_of_other, groups = _grouped(other.slices, lasting)
    partners = find_slices([_part(each, lasting) for each in own.slices], groups)
    partners[partners < 0] = len(groups)

    time_of_own, _ = _grouped(own.slices, in_time)
    periods = cut_into_periods(both, _recoded(own, time_of_own)) if needs_periods else None
    if periods and len(groups) * periods.count > _MOST_CELLS:
        raise ConfigError(
            f"{counted(len(groups), 'slice')} by {' and '.join(lasting)} in each of {periods.count:,} periods are "
            f"more than the {_MOST_CELLS:,} allowed. Slice more coarsely."
        )
    own_code = _recoded(own, np.arange(len(own.slices)))
    other_code = _recoded(other, group_of_other)
    today_design_effect = _design_effect(both.own.rows, own_code, len(own.slices))
    # A cluster may come back in many periods. Within one, it is taken to be as large as today's.
    reference_design_effect = (
        today_design_effect if periods else _design_effect(both.reference.rows, other_code, len(groups) + 1)[partners]
    )
    return Pairing(
        slicing=own,
        today=_side(both.own.rows, own_code, len(own.slices), None),
        reference=_side(both.reference.rows, other_code, len(groups), periods),
        partners=partners,
        subjects=[frozenset(_part(each, in_time).items()) for each in own.slices],
        periods=periods,
        today_design_effect=today_design_effect,
        reference_design_effect=reference_design_effect,
    )


def _columns_of_time(slicing: Slicing, spec: DriftSpec) -> list[str]:
    def holds_dates(column: str) -> bool:
        names = {name for each in slicing.slices if (name := each[column])}
        return bool(names) and all(map(looks_like_date, names))

    time = (spec.time or "").casefold()
    return [
        part.column
        for part in slicing.spec.columns
        if part.every or part.column.casefold() == time or holds_dates(part.column)
    ]


def _part(slice: Slice, columns: list[str]) -> Slice:
    return {column: slice[column] for column in columns}


def _grouped(slices: list[Slice], columns: list[str]) -> tuple[Array, list[Slice]]:
    """The slices by only these columns, and the position of each given slice among them."""
    positions: dict[tuple[str | None, ...], int] = {}
    codes = [positions.setdefault(tuple(_part(each, columns).values()), len(positions)) for each in slices]
    return np.array(codes), [dict(zip(columns, values, strict=True)) for values in positions]


def _recoded(slicing: Slicing, codes: Array) -> pl.Expr:
    """For each row, the code of its slice."""
    if not codes.any():
        return pl.lit(0, pl.Int64)
    if np.array_equal(codes, np.arange(len(codes))):
        return slicing.code
    return slicing.code.replace_strict(range(len(codes)), codes, return_dtype=pl.Int64)


def _weights(rows: Rows) -> dict[str, pl.Expr]:
    schema = rows.table.schema
    if WEIGHT not in schema and FREQUENCY not in schema:
        return {}
    weight, frequency = (pl.col(name) if name in schema else pl.lit(1.0) for name in (WEIGHT, FREQUENCY))
    return {"weight": weight * frequency, "squares": weight**2 * frequency}


def _side(rows: Rows, code: pl.Expr, slices: int, periods: ReferencePeriods | None) -> Side:
    width = periods.count + 1 if periods else 1
    cell = code * width + periods.number if periods else code
    columns = {"cell": cell.cast(pl.Int32)} if slices * width > 1 else {}
    return Side(rows, CellLayout(slices, width, columns | _weights(rows)))


def _design_effect(rows: Rows, code: pl.Expr, slices: int) -> Array:
    """The design effect if a cluster's rows were all alike, as they are in a column such as a customer's age."""
    design_effect = np.ones(slices)
    if CLUSTER not in rows.table.schema:
        return design_effect
    sums = {name: values.sum() for name, values in _weights(rows).items()} or dict.fromkeys(
        ("weight", "squares"), pl.len()
    )
    (found,) = rows.table.ask(lambda part: part.with_columns(slice=code).group_by("slice", CLUSTER).agg(**sums))
    clusters = found.group_by("slice", CLUSTER).agg(pl.all().cast(pl.Float64).sum())  # one may lie in several parts
    ratios = clusters.group_by("slice").agg(ratio=(pl.col("weight") ** 2).sum() / pl.col("squares").sum())
    design_effect[ratios["slice"].to_numpy()] = ratios["ratio"].to_numpy()
    return design_effect
