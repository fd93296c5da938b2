"""Measures drift: compares every column, and calls the metrics on each slice."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from evalflow.core.workers import map_on_threads
from evalflow.errors import ConfigError, DataError, counted, listing
from evalflow.intervals.explained import Explained
from evalflow.intervals.significance import Significance
from evalflow.metrics.ids import MetricId
from evalflow.sources.table import matches
from evalflow.tasks.comparing import BothDatasets, Compared
from evalflow.tasks.drift import metrics
from evalflow.tasks.drift.columns import columns_read
from evalflow.tasks.drift.comparing import ComparedColumn, compare_column
from evalflow.tasks.drift.diagnostics import diagnose, most_changed
from evalflow.tasks.drift.distributions import Aspect, ComparedSlice, UndefinedError
from evalflow.tasks.drift.keys import DriftSpec, named_by
from evalflow.tasks.drift.pairing import pair_slices
from evalflow.tasks.drift.sentences import what_changed
from evalflow.tasks.drift.vanished import vanished_slices

_MOST_COMPARISONS = 200_000  # columns by slices; each takes a millisecond and a few kilobytes
_MOST_NAMED = 3  # columns in the message of a gate on any column
_OVER_BINS = (metrics.psi, metrics.js_distance)
# What to tell of, where a metric sees only one aspect.
_ASPECTS: dict[str, list[Aspect]] = {
    "missing_share": ["missing"],
    "unseen_share": ["unseen"],
    "ks_distance": ["shape"],
    "wasserstein": ["shape"],
}


def measure_drift(both: BothDatasets[DriftSpec]) -> Compared:
    spec = both.spec
    names = columns_read(both.reference.rows)
    _refuse_too_many(len(names), sum(len(each.slices) for each in both.own.slicings))
    tests = any(each.metric is metrics.drift_p for each in both.metrics)
    needs_periods = tests and bool(spec.time)
    pairings = [pair_slices(both, position, needs_periods=needs_periods) for position in range(len(both.own.slicings))]
    columns: dict[str, ComparedColumn] = {}
    for column in map_on_threads(partial(compare_column, both=both, pairings=pairings, tests=tests), names):
        columns[column.name] = column
        both.progress(len(columns) / len(names))

    watched = _watched(both, columns)
    dense = [name for name in watched if spec.columns or not columns[name].is_sparse]
    compared = Compared()
    for asked in both.metrics:
        compared.expansions[asked] = _expanded(asked, columns, dense if asked.metric in _OVER_BINS else watched)
    for asked, expanded in compared.expansions.items():
        if not expanded and any(gate.metric == str(asked) for gate in spec.gates):
            raise ConfigError(f"{asked} applies to none of the columns, so its gate would check nothing. Remove it.")
    ids = dict.fromkeys(each for expanded in compared.expansions.values() for each in expanded)
    by_slicing = [list(_slices(columns, watched, position)) for position in range(len(pairings))]
    lost = [name for name in watched if name not in columns_read(both.own.rows)]
    for metric in ids:
        for slicing, slices in zip(both.own.slicings, by_slicing, strict=True):
            absent = [name for name in slicing.spec.names if matches(name, lost)]
            estimate = _without_slices(absent[0], len(slices)) if absent else _estimate(metric, slices)
            compared.estimates[None, metric, slicing] = estimate
    for pairing, other in zip(pairings, both.reference.slicings, strict=True):
        if not any(matches(name, lost) for name in other.spec.names):  # which is reported once, and not by slice
            compared.vanished[pairing.slicing] = vanished_slices(pairing, other)
    return replace(compared, diagnosis=diagnose(both, columns, by_slicing[0][0], pairings[0].periods, tests=tests))


def _refuse_too_many(columns: int, slices: int) -> None:
    if columns * slices > _MOST_COMPARISONS:
        raise ConfigError(
            f"{counted(columns, 'column')} in {counted(slices, 'slice')} are more than the {_MOST_COMPARISONS:,} "
            "comparisons allowed. Slice more coarsely, or list fewer `columns`."
        )


def _watched(both: BothDatasets[DriftSpec], columns: dict[str, ComparedColumn]) -> list[str]:
    """The columns that `*` stands for. One that only a metric names is measured, and is not among them."""
    spec = both.spec
    if spec.columns:
        return list(dict.fromkeys(spec.columns))
    watched: list[str] = []
    named = named_by(both.metrics)
    for name, column in columns.items():
        is_respelled = name in named and matches(name, watched)
        is_left_out = column.holds and not column.is_lost
        if not (is_left_out or matches(name, list(spec.set_aside)) or is_respelled):
            watched.append(name)
    if not watched:
        left_out = listing(f"{name} ({column.holds})" for name, column in columns.items() if column.holds)
        raise DataError(
            f"The reference has no column to compare{f', beside {left_out}' if left_out else ''}. Check the datasets, "
            "or list the `columns`."
        )
    return watched


def _expanded(asked: MetricId, columns: dict[str, ComparedColumn], watched: list[str]) -> list[MetricId]:
    kinds = metrics.KINDS_SERVED[asked.metric]
    if asked.wildcards:
        return [asked.with_arguments({"column": name}) for name in watched if columns[name].kind in kinds]
    if (name := asked.arguments.get("column")) and (column := columns[name]).kind not in kinds:
        instead = "psi or js_distance" if column.kind == "levels" else "missing_share"
        raise ConfigError(f"{asked} does not apply: the column holds {column.holds or 'levels'}. Use {instead}.")
    return [asked]


def _slices(columns: dict[str, ComparedColumn], watched: list[str], position: int) -> Iterator[ComparedSlice]:
    measured = {name: column.by_slicing[position] for name, column in columns.items() if column.by_slicing}
    for of_slice in zip(*measured.values(), strict=True):
        yield ComparedSlice(dict(zip(measured, of_slice, strict=True)), watched)


def _estimate(metric: MetricId, slices: list[ComparedSlice]) -> Explained:
    arguments = metric.arguments
    values = np.full(len(slices), np.nan)
    undefined: list[str | None] = [None] * len(slices)
    tests: list[Significance | None] = [None] * len(slices)
    for index, data in enumerate(slices):
        try:
            found = metric.metric.formula(data, **arguments)
        except UndefinedError as reason:
            undefined[index] = str(reason)
            continue
        tests[index] = found if isinstance(found, Significance) else None
        values[index] = found.p if isinstance(found, Significance) else found
    column = arguments.get("column")
    return Explained(
        value=values,
        undefined=undefined,
        rests_on=np.array([data.columns[data.watched[0]].today.effective_rows for data in slices]),
        explain=lambda index: _explanation(metric, slices[index]),
        is_fault_of_data=bool(column and slices[0].columns[column].fault),
        tests=tests,
    )


def _without_slices(column: str, slices: int) -> Explained:
    reason = f"the column {column}, by which it is sliced, is absent"
    return Explained(np.full(slices, np.nan), [reason] * slices, explain=lambda _index: "", is_fault_of_data=True)


def _explanation(metric: MetricId, data: ComparedSlice) -> str:
    column = metric.arguments.get("column")
    names = [column] if column else most_changed(data)
    sentences = [
        what_changed(name, data.columns[name], _ASPECTS.get(metric.metric.name, ())) for name in names[:_MOST_NAMED]
    ]
    if len(names) > _MOST_NAMED:
        sentences.append(f"also {listing(names[_MOST_NAMED:], most=3)}")
    return f"What changed: {'; '.join(sentences)}."
