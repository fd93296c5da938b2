"""Where a first config looks beyond the whole dataset: its `slices` and its `search`."""

from collections.abc import Mapping
from typing import Any

from evalflow.data.profile import ColumnProfile
from evalflow.starter import roles
from evalflow.starter.gates import SLICE_ROWS
from evalflow.starter.layout import RowLayout
from evalflow.tasks.hints import FoundColumns, Guess, Plan

# These keep the first report short.
_MOST_SLICED_COLUMNS = 3
_MOST_SLICES = 50  # of one column
_MOST_NUMBERED_SLICES = 6  # numbers with more values are amounts, and no groups
_FEWEST_PERIODS = 3  # fewer show no trend
_PERIODS = (("1y", 365 * 3), ("1mo", 90), ("1w", 21), ("1d", 2))  # each with the days that the data must span
_FEWEST_SEARCHED_ROWS = 500  # in fewer, a search can confirm next to nothing
_MOST_SEARCHED_COLUMNS = 100  # more would make a first run slow
_ROWS_PER_SEARCHED_LEVEL = 10  # with fewer, the column is free text or an id


def places_to_look(
    found: FoundColumns, layout: RowLayout, plan: Plan, keys: Mapping[str, Any], *, may_search: bool
) -> list[Guess]:
    """`keys` are those of the evaluation that have been guessed so far."""
    used = set(plan.used)
    free = [
        column
        for column in found.others
        if column not in used and column.name != keys.get("cluster") and _describes_rows(column)
    ]
    sliced = _columns_to_slice(free, found, layout)
    slices: list[Any] = [column.name for column in sliced]
    if "time" in keys:
        slices += _by_period(found)
    places = [Guess("slices", slices, "columns that cut the rows into a few groups")] if slices else []
    unsliced = [column for column in free if column not in sliced]
    if may_search and plan.models and _is_worth_a_search(unsliced, found, layout):
        places.append(Guess("search", "all", "the other columns may show where a model does badly"))
    return places


def _describes_rows(column: ColumnProfile) -> bool:
    is_of_an_outcome = column.says("target", "label", "prediction", "diagnostic", "lower", "upper")
    return column.distinct > 1 and not (is_of_an_outcome or roles.is_bookkeeping(column) or column.is_list)


def _columns_to_slice(free: list[ColumnProfile], found: FoundColumns, layout: RowLayout) -> list[ColumnProfile]:
    """Those of words come before those of numbers."""
    chosen = []
    for column in free:
        most = min(_MOST_NUMBERED_SLICES if column.is_number else _MOST_SLICES, found.rows // SLICE_ROWS)
        has_few_groups = column.may_be_classes and column.distinct <= most
        if has_few_groups and layout.is_same_for_all_models(column) and not _follows_target(column, found):
            chosen.append(column)
    return sorted(chosen, key=lambda column: column.is_number)[:_MOST_SLICED_COLUMNS]


def _follows_target(column: ColumnProfile, found: FoundColumns) -> bool:
    """Its slices would each have one class."""
    target = found.target
    if not (target and target.may_be_classes):
        return False
    return column.sample.alias("slice").to_frame().with_columns(target=target.sample).n_unique() <= column.distinct


def _by_period(found: FoundColumns) -> list[dict[str, str]]:
    """The slicing by the longest period that fits, if any does."""
    time = found.time
    if not (time and time.is_time) or found.rows < _FEWEST_PERIODS * SLICE_ROWS:
        return []
    days = time.high - time.low
    return [{"column": time.name, "every": every} for every, least in _PERIODS if days >= least][:1]


def _is_worth_a_search(unsliced: list[ColumnProfile], found: FoundColumns, layout: RowLayout) -> bool:
    if found.rows < _FEWEST_SEARCHED_ROWS or len(found.others) > _MOST_SEARCHED_COLUMNS:
        return False
    searched = [
        column
        for column in unsliced
        if column not in layout.ids
        if column.is_fractional or column.is_number or column.distinct * _ROWS_PER_SEARCHED_LEVEL <= found.rows
    ]
    return any(map(layout.is_same_for_all_models, searched))
