"""What a verdict depends on beside the measurements: the date, and the earlier runs."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evalflow.data.slicing import find_slice
from evalflow.intervals.estimates import Stated
from evalflow.metrics.measurements import Key
from evalflow.result.records import Evaluation, MetricValue, Slice

AFRESH = "`--new-baseline` starts the record afresh"

_SliceKey = frozenset[tuple[str, str | None]]


class ConfigChange(NamedTuple):
    """Something in the config that has changed what a number means."""

    what: str
    model: str | None = None  # the only model whose numbers it changes
    column: str | None = None  # it changes only the slices by this column, and the metrics that take it


@dataclass(frozen=True)
class EarlierRun:
    evaluation: Evaluation
    changes: list[ConfigChange]  # since it was made
    _values: dict[Key, Stated] = field(default_factory=dict, init=False)  # a strict gate reads them many times

    def changes_that_bear_on(self, key: Key) -> list[str]:
        model, metric, slicing = key
        columns = (None, *slicing.spec.names, *metric.columns.values())
        bearing = (each.what for each in self.changes if each.model in (None, model) and each.column in columns)
        return list(dict.fromkeys(bearing))

    def lacks_slicing(self, key: Key) -> bool:
        """Whether it has the model's metric, but for no slice by these columns."""
        model, metric, slicing = key
        records = self._records[model, str(metric)]
        columns = set(slicing.spec.names)
        return bool(records) and not any(each.slice.keys() == columns for each in records)

    def left_out_slices(self, key: Key, only: Slice | None) -> bool:
        """Whether it may have measured a slice of the key's, or `only` this one, and kept no record of it."""
        model, metric, slicing = key
        if (model, str(metric), frozenset(slicing.spec.names)) not in self._summarised:
            return False
        named = find_slice(only, slicing.slices) if only else None
        return named is None or self._records_of(key)[named] is None

    def values(self, key: Key) -> Stated:
        """On the slices of today's slicing."""
        if key not in self._values:
            self._values[key] = self._as_stated(self._records_of(key))
        return self._values[key]

    @cached_property
    def slices(self) -> dict[_SliceKey, Slice]:
        return {frozenset(each.slice.items()): each.slice for each in self.evaluation.metrics}

    def _as_stated(self, found: list[MetricValue | None]) -> Stated:
        value, low, high = (
            np.array([each and getattr(each, name) for each in found], dtype=np.float64)
            for name in ("value", "low", "high")
        )
        is_one_sided = np.isnan(low) != np.isnan(high)  # as a far quantile may be
        low[is_one_sided & np.isnan(low)] = -np.inf
        high[is_one_sided & np.isnan(high)] = np.inf
        reasons = [each.undefined if each else f"that run did not measure it; {AFRESH}" for each in found]
        return Stated(value, reasons, low, high, 1 - (self.evaluation.confidence or 0.95))

    def _records_of(self, key: Key) -> list[MetricValue | None]:
        model, metric, slicing = key
        by_slice = {frozenset(each.slice.items()): each for each in self._records[model, str(metric)]}
        return [by_slice.get(frozenset(slice.items())) for slice in slicing.slices]

    @cached_property
    def _records(self) -> dict[tuple[str | None, str], list[MetricValue]]:
        """By model and metric."""
        records = defaultdict(list)
        for each in self.evaluation.metrics:
            records[each.model, each.metric].append(each)
        return records

    @cached_property
    def _summarised(self) -> set[tuple[str | None, str, frozenset[str]]]:
        return {(each.model, each.metric, frozenset(each.columns)) for each in self.evaluation.summaries}


@dataclass(frozen=True)
class Occasion:
    run_date: date
    new_baseline: bool = False
    # The runs that gates compare with, by `against`. A key is absent if the history has no such run.
    earlier: Mapping[str, EarlierRun] = field(default_factory=dict)
    # By model, another evaluation of this run in which it failed. `select` passes over such models.
    failed_elsewhere: Mapping[str, str] = field(default_factory=dict)
