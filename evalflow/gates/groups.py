"""`max_gap` and `min_ratio`: the bounds that compare the slices of one slicing with each other."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from evalflow.core.wording import number, slice_name
from evalflow.data.slicing import find_slice
from evalflow.engine.terms import Array
from evalflow.errors import listing, suggest
from evalflow.gates import modes
from evalflow.gates.advice import times_the_rows_needed
from evalflow.gates.cases import Case
from evalflow.gates.claims import Claim, beyond_rounding, value_claim
from evalflow.gates.modes import ErrorRates, Outcome, Reading
from evalflow.gates.outliers import Shown
from evalflow.intervals.disparities import MOST_GROUPS, Disparity, Gap, Ratio
from evalflow.result.records import BoundKind, Slice
from evalflow.spec.sections import GateSpec

# Tries to show, without a few outliers, that some slice's value breaches a `min` or a `max`.
PastOutliers = Callable[[BoundKind, float], Shown]


@dataclass(frozen=True)
class GroupComparison:
    """One such bound, on one case. A group is a slice that is compared."""

    gate: GateSpec
    kind: BoundKind
    case: Case
    compared: list[int]  # the positions of the groups among the slices
    rates: ErrorRates

    @property
    def bound(self) -> float:
        return float(getattr(self.gate, self.kind))

    @property
    def is_ratio(self) -> bool:
        return self.kind == "min_ratio"

    @property
    def by(self) -> str:
        return " and ".join(self.case.slicing.spec.names)

    def name_of(self, group: int) -> str:
        return slice_name(self.case.slicing.slices[self.compared[group]])

    @cached_property
    def disparity(self) -> Disparity:
        anchor = None if self._anchor is None else self.compared.index(self._anchor)
        return (Ratio if self.is_ratio else Gap)(self.case.own, np.array(self.compared), anchor)

    @property
    def _anchor_slice(self) -> Slice | None:
        named = self.gate.relative_to
        columns = self.case.slicing.spec.names
        if isinstance(named, dict):
            return {column: named[column] for column in columns}
        return None if named is None else {columns[0]: named}

    @cached_property
    def _anchor(self) -> int | None:
        return find_slice(self._anchor_slice, self.case.slicing.slices) if self._anchor_slice else None

    @cached_property
    def obstacle(self) -> str | None:
        """Why nothing can be compared, if so."""
        if self._anchor_slice and self._anchor not in self.compared:
            name = slice_name(self._anchor_slice)
            if self._anchor is not None:
                return f"The slice {name}, which `relative_to` names, is too small or has no value."
            nearest = suggest(name, map(slice_name, self.case.slicing.slices))
            return f"The slice {name}, which `relative_to` names, is absent from the data. {nearest}"
        if len(self.compared) < 2:
            what = "ratio" if self.is_ratio else "gap"
            return f"Fewer than two slices by {self.by} can be compared, so the gate checked no {what}."
        if self.gate.mode != "point" and len(self.compared) > MOST_GROUPS:
            return f"Intervals compare at most {MOST_GROUPS:,} slices. Slice more coarsely, or use `mode: point`."
        return self._why_no_ratio() if self.is_ratio else None

    def _why_no_ratio(self) -> str | None:
        values = self.disparity.values
        _, higher = self.disparity.worst_pair
        if values.min() < 0:
            name = self.name_of(int(values.argmin()))
            return f"{self.case.metric} is negative for {name}, so a ratio means nothing. Use max_gap."
        if values[higher] == 0:
            where = f"for {self.name_of(higher)}" if self._anchor_slice else f"in every slice by {self.by}"
            return f"{self.case.metric} is 0 {where}, so there is no ratio."
        return None

    def judge(self, past_outliers: PastOutliers | None) -> tuple[Outcome, str, dict[str, Any]]:
        """The status, the message and the verdict's numbers."""
        if self.obstacle:
            return "failed", self.obstacle, {}
        rows = int(self.case.slicing.rows[self.compared].sum())
        reading = self._reading(past_outliers)
        status, advice = modes.decide(self.gate.mode, reading, rows, self.case.slicing.unit)
        if status == "skipped":
            status = "failed"
            advice = "No two of these slices have an interval, so the gate checked nothing. Use `mode: point`."
        message = " ".join(filter(None, [self._state(reading), self._on_other_breaches(), advice]))
        return status, message, {"rows": rows, "kind": self.kind, **reading.numbers}

    def _claim(self, disparity: Disparity) -> Claim:
        claim = value_claim(self.kind, self.bound, disparity)
        return claim if self.is_ratio else replace(claim, size=abs(disparity.values).max(keepdims=True))

    def _reading(self, past_outliers: PastOutliers | None) -> Reading:
        claim = self._claim(self.disparity)
        (reading,) = modes.read(claim, self.rates)
        if self.gate.mode == "lenient" and past_outliers and modes.is_in_doubt("lenient", reading):
            return self._without_outliers(reading, past_outliers)
        if self.gate.mode == "strict" and reading.is_inconclusive:
            needed = times_the_rows_needed(claim, self._with_more_rows, np.array([True]), self.rates.interval)
            return replace(reading, times_needed=needed.item())
        return reading

    def _with_more_rows(self, times: Array) -> Claim:
        return self._claim(replace(self.disparity, estimate=self.case.own.with_more_rows(times)))

    def _without_outliers(self, reading: Reading, past_outliers: PastOutliers) -> Reading:
        """One huge error must not hide that its group is far from another, whose own limit is taken as given."""
        disparity = self.disparity
        lower, higher = disparity.worst_pair
        down, up = disparity.arms(self.rates.each_check)
        at_most = disparity.values[lower] + up[lower]
        at_least = disparity.values[higher] - down[higher]
        if self.is_ratio:
            too_high = past_outliers("max", at_most / self.bound)
            too_low = past_outliers("min", at_least * self.bound)
        else:
            too_high = past_outliers("max", at_most + self.bound)
            too_low = past_outliers("min", at_least - self.bound)
        if rows_aside := too_high.rows_aside[self.compared[higher]]:
            at_least = too_high.low[self.compared[higher]]
        elif rows_aside := too_low.rows_aside[self.compared[lower]]:
            at_most = too_low.high[self.compared[lower]]
        else:
            return reading
        limit = float(disparity.between(at_most, at_least))
        reading = replace(reading, high=limit) if self.is_ratio else replace(reading, low=limit)
        return replace(reading, best_margin=-abs(limit - self.bound), rows_aside=round(rows_aside))

    def _state(self, reading: Reading) -> str:
        pair = (f"{number(self.disparity.values[each])} for {self.name_of(each)}" for each in self.disparity.worst_pair)
        subject = f"The {'ratio of' if self.is_ratio else 'gap in'} {self.case.metric} by {self.by}"
        return f"{subject} is {modes.against_bound(reading, is_floor=self.is_ratio)}: {', '.join(pair)}."

    def _on_other_breaches(self) -> str:
        if not self.is_ratio:
            return ""
        lowest, _ = self.disparity.worst_pair
        others = [self.name_of(group) for group in self.beyond_the_bound if group != lowest]
        return f"Also below it: {listing(others)}." if others else ""

    # Group by group

    @cached_property
    def base(self) -> int:
        """The group that the table compares the others with: the named one, or else the highest."""
        return self.disparity.worst_pair[1] if self.disparity.anchor is None else self.disparity.anchor

    @cached_property
    def by_group(self) -> Array:
        return self.disparity.between(self.disparity.values, self.disparity.values[self.base])

    @cached_property
    def beyond_the_bound(self) -> list[int]:
        margins = self.by_group - self.bound if self.is_ratio else self.bound - abs(self.by_group)
        return [*np.flatnonzero(beyond_rounding(margins, self._claim(self.disparity).size) < 0).tolist()]

    @cached_property
    def too_small(self) -> list[int]:
        """The groups without an interval; and of each pair whose interval holds the bound, the less certain one."""
        disparity = self.disparity
        down, up = disparity.arms(self.rates.interval)
        widths = down + up
        if len(widths) > MOST_GROUPS or (self.gate.mode == "point" and np.isnan(widths).all()):
            return []
        single = disparity.limits_by_pair(self.rates.interval)
        simultaneous = disparity.limits_by_pair(disparity.simultaneous(self.rates.each_check))
        low, high = (single[0], simultaneous[1]) if self.is_ratio else (simultaneous[0], single[1])
        lower, higher = np.nonzero((low < self.bound) & (self.bound < high))
        less_certain = np.where(widths[lower] >= widths[higher], lower, higher)
        return sorted({*less_certain.tolist(), *(group for group, width in enumerate(widths) if math.isnan(width))})
