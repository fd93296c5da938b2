"""The checks of one case: a verdict for each of its slices."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from evalflow.core.wording import number, slice_name, too_few_sentence
from evalflow.data.slicing import find_slice
from evalflow.engine.terms import Array
from evalflow.errors import counted, suggest
from evalflow.gates import modes, ties, undefined
from evalflow.gates.advice import times_the_rows_needed
from evalflow.gates.cases import Case, bounds_change, build_case
from evalflow.gates.claims import Claim, value_claim
from evalflow.gates.gate import Gate
from evalflow.gates.groups import GroupComparison
from evalflow.gates.lost_labels import lost_labels
from evalflow.gates.modes import ErrorRates, Reading
from evalflow.gates.occasion import Occasion
from evalflow.gates.outliers import Shown, look_past_outliers
from evalflow.gates.second_look import SecondLook
from evalflow.intervals.estimates import Estimate
from evalflow.intervals.explained import Explained
from evalflow.metrics.measurements import Key, Measurements
from evalflow.metrics.on_reference import Counterpart, OnReference
from evalflow.result.records import BETWEEN_SLICES, BoundKind, GateStatus, Slice, Verdict

_WORST_FIRST = ("failed", "skipped", "passed")


@dataclass(frozen=True)
class Checks:
    """One gate on one model, metric and slicing. An `index` is a slice's position in that slicing."""

    gate: Gate
    key: Key
    measured: Measurements
    occasion: Occasion
    second_look: SecondLook | None

    @cached_property
    def case(self) -> Case:
        return self._case_from(self.measured)

    @property
    def count(self) -> int:
        """How many tests it makes, among which a lenient gate shares its error rate."""
        has_a_value = ~np.isnan(self.case.own.value)
        return len(self.case.claims) * int((self.is_judged & has_a_value).sum()) + len(self._between_slices)

    def verdicts(self, rates: ErrorRates) -> Iterator[Verdict]:
        spec = self.gate.spec
        case = self.case
        if spec.slices.one and not self._selected:
            yield self._on_absent_slice(spec.slices.one)
        readings = [self._readings(position, rates) for position in range(len(case.claims))]
        without_a_value = self._without_a_value(rates)
        excluded = {index: ("skipped", why) for index, why in self._too_small.items()} | without_a_value
        excluded |= {index: ("failed", why) for index, why in self._lost_labels.items()}
        starts_record = bounds_change(spec) and spec.earlier_run and self.occasion.new_baseline
        for index in self._selected:
            if index in without_a_value and (breach := self._breach_of_own_value(index, readings)):
                yield breach
            elif index in excluded:
                if case.claims or starts_record or case.slicing.spec.columns:
                    yield self._on_slice(index, *excluded[index])
            elif case.claims:
                yield self._by_worst_bound(index, case.claims, [of_claim[index] for of_claim in readings])
            elif starts_record:
                value = f"{case.metric} is {number(case.own.value[index])}."
                yield self._on_slice(
                    index, "passed", f"{value} This run is the new baseline, so there is nothing to compare."
                )
        if not spec.slices.one:
            yield from self._on_vanished_slices()
        for comparison in self.group_comparisons(rates):
            past_outliers = partial(self._breach_past_outliers, rates, self.second_look) if self.second_look else None
            status, message, numbers = comparison.judge(past_outliers)
            yield self.gate.verdict(case.model, case.metric, {}, status, message, **numbers)

    def group_comparisons(self, rates: ErrorRates) -> list[GroupComparison]:
        compared = np.flatnonzero(self.is_judged & ~np.isnan(self.case.own.value)).tolist()
        return [GroupComparison(self.gate.spec, kind, self.case, compared, rates) for kind in self._between_slices]

    @property
    def _between_slices(self) -> list[BoundKind]:
        """The gate's bounds that compare this slicing's slices with each other."""
        kinds = [kind for kind in BETWEEN_SLICES if getattr(self.gate.spec, kind) is not None]
        return kinds if self.case.slicing.spec.columns else []

    # Which slices are judged

    @cached_property
    def _selected(self) -> list[int]:
        slices = self.case.slicing.slices
        if not self.gate.spec.slices.one:
            return list(range(len(slices)))
        index = find_slice(self.gate.spec.slices.one, slices)
        return [] if index is None else [index]

    @property
    def _counterpart(self) -> Counterpart | None:
        reference = self.case.reference
        return reference.counterpart if isinstance(reference, OnReference) else None

    @cached_property
    def _too_small(self) -> dict[int, str]:
        """With the reason for each."""
        spec = self.gate.spec
        slicing = self.case.slicing
        # Rows that lack only a prediction count, so that a model cannot shrink a slice by abstaining.
        labelled = slicing.rows + slicing.dropped - slicing.no_target
        positives = self.measured.positives.get(slicing)
        reasons = {}
        for index in self._selected:
            if (rows := int(labelled[index])) < spec.min_rows:
                reasons[index] = f"Skipped: {counted(rows, slicing.unit)}, fewer than min_rows {spec.min_rows:,}."
            elif positives is not None and (found := round(positives[index])) < spec.min_positives:
                reasons[index] = (
                    f"Skipped: {counted(found, 'positive')}, fewer than min_positives {spec.min_positives:,}."
                )
        return reasons

    @property
    def _lost_labels(self) -> dict[int, str]:
        return lost_labels(self.gate, self.case.slicing, self.measured.whole)

    @cached_property
    def is_judged(self) -> Array:
        is_judged = np.zeros(len(self.case.slicing.slices), dtype=bool)
        is_judged[[index for index in self._selected if index not in self._too_small]] = True
        return is_judged

    def _without_a_value(self, rates: ErrorRates) -> dict[int, tuple[Any, str]]:
        case = self.case
        lacking = self.is_judged & undefined.lacks_a_value(case)
        if not lacking.any():
            return {}
        own_lacking = lacking & np.isnan(case.own.value)
        is_no_fault = undefined.is_infinite_by_chance(case, rates.each_check)
        may_skip = self.gate.spec.mode == "lenient" and not self._suits_no_rows
        if self.second_look and may_skip and case.metric.metric.uses != "fit" and own_lacking.any():
            is_no_fault = is_no_fault | self.second_look.undefined_for_any_model(self.key, own_lacking)
        breaches = undefined.breach_without_value(case, rates.each_check)
        return {
            index: undefined.judge_undefined(
                self.gate.spec, case, index, breaches.get(index), may_skip=may_skip, is_no_fault=is_no_fault[index]
            )
            for index in np.flatnonzero(lacking).tolist()
        }

    @property
    def _suits_no_rows(self) -> bool:
        """Whether even the whole dataset has no value, as one target of 0 does to `mape`.

        Then a slice is not merely too small to have one, and skipping it would leave all its other rows unjudged.
        """
        model, metric, _ = self.key
        if self.gate.metric.wildcards or metric.metric.by_series:  # a class may be absent, and series are not pooled
            return False
        of_whole = self.measured.estimates.get((model, metric, self.measured.whole))
        return of_whole is not None and of_whole.undefined[0] is not None

    # Their numbers

    def _case_from(self, measured: Measurements) -> Case:
        return build_case(self.gate.spec, self.key, measured, self.occasion)

    def _readings(self, position: int, rates: ErrorRates) -> list[Reading]:
        """Of the claim at that position, on every slice."""
        readings = modes.read(self.case.claims[position], rates)
        if self.second_look:
            readings = self._without_outliers(readings, position, rates, self.second_look)
        if self.gate.spec.mode == "strict":
            readings = self._with_rows_needed(readings, position, rates)
        return readings

    def _without_outliers(
        self, readings: list[Reading], position: int, rates: ErrorRates, second_look: SecondLook
    ) -> list[Reading]:
        def without(slices: Array, set_aside: Sequence[Array]) -> tuple[Case, Array]:
            measured, rows_aside = second_look.without(self.key, slices, set_aside)
            return self._case_from(measured), rows_aside

        to_prove = self.gate.spec.mode == "strict"
        in_doubt = self.is_judged & [modes.is_in_doubt(self.gate.spec.mode, each) for each in readings]
        shown = look_past_outliers(self.case, position, in_doubt, without, rates, to_prove=to_prove)
        # A floor is proved by the lower limit, and breached by the upper one.
        deciding_end = "low" if self.case.claims[position].is_floor == to_prove else "high"
        readings = list(readings)
        for index in np.flatnonzero(shown.rows_aside):
            changes = {
                "worst_margin" if to_prove else "best_margin": shown.margin_limit[index],
                deciding_end: getattr(shown, deciding_end)[index],
            }
            readings[index] = replace(readings[index], rows_aside=round(shown.rows_aside[index]), **changes)
        return readings

    def _breach_past_outliers(self, rates: ErrorRates, second_look: SecondLook, kind: BoundKind, bound: float) -> Shown:
        """Of a bound on each slice's value that the gate does not state itself."""

        def bounded(case: Case) -> Case:
            return replace(case, claims=[value_claim(kind, bound, case.own)])

        def without(slices: Array, set_aside: Sequence[Array]) -> tuple[Case, Array]:
            measured, rows_aside = second_look.without(self.key, slices, set_aside)
            return bounded(self._case_from(measured)), rows_aside

        return look_past_outliers(bounded(self.case), 0, self.is_judged, without, rates, to_prove=False)

    def _with_rows_needed(self, readings: list[Reading], position: int, rates: ErrorRates) -> list[Reading]:
        cannot_tell = self.is_judged & [each.is_inconclusive for each in readings]
        if not cannot_tell.any():
            return readings
        needed = times_the_rows_needed(
            self.case.claims[position],
            lambda times: self._case_from(self.measured.with_more_rows(self.key, times)).claims[position],
            cannot_tell,
            rates.interval,
        )
        return [replace(each, times_needed=times) for each, times in zip(readings, needed.tolist(), strict=True)]

    # Their verdicts

    def _breach_of_own_value(self, index: int, readings: list[list[Reading]]) -> Verdict | None:
        """`min` and `max` hold even where there is nothing to compare with, and the slice might be skipped for that."""
        claims = self.case.claims
        on_value = [at for at, claim in enumerate(claims) if not claim.compares]
        if not on_value or self.case.own.undefined[index] is not None or self.gate.spec.on_undefined != "skip":
            return None
        verdict = self._by_worst_bound(index, [claims[at] for at in on_value], [readings[at][index] for at in on_value])
        return verdict if verdict.status == "failed" else None

    def _by_worst_bound(self, index: int, claims: list[Claim], readings: list[Reading]) -> Verdict:
        spec = self.gate.spec
        rows = int(self.case.slicing.rows[index])
        unit = self.case.slicing.unit
        decisions = [modes.decide(spec.mode, reading, rows, unit) for reading in readings]
        for at, (claim, reading) in enumerate(zip(claims, readings, strict=True)):
            has_passed = decisions[at][0] == "passed"
            if has_passed and (why := ties.why_not_earned(spec.mode, self.case, claim, reading, index)):
                decisions[at] = "failed", why
        worst = min(range(len(readings)), key=lambda at: (_WORST_FIRST.index(decisions[at][0]), readings[at].margin))
        status, advice = decisions[worst]
        claim = claims[worst]
        reading = readings[worst]

        message = f"{modes.state(self.case, claim, reading, index, spec)} {advice}".strip()
        if isinstance(own := self.case.own, Explained):
            message += f" This allows for the gate's {own.allows_for:,} tests." if own.allows_for > 1 else ""
            message += f" {own.explain(index)}" if status == "failed" else ""
        if self._counterpart and spec.mode == "strict" and reading.is_inconclusive:
            message += " The reference's own interval counts too, and only more rows there would narrow it."
        too_few = self._too_few(index, reading) if spec.mode == "point" and status == "passed" else None
        if too_few:
            message += f" {too_few_sentence('It', too_few, self.measured.dataset_rows, unit)}"
        numbers = {"kind": claim.kind, "too_few": too_few, "towards": claim.towards, **reading.numbers}
        return self._on_slice(index, status, message, **numbers)

    def _too_few(self, index: int, reading: Reading) -> int | None:
        """About how many rows the value rests on, if they are too few to tell."""
        own = self.case.own
        if self.case.metric.metric.uses == "nothing":  # a count of rows is exact
            return None
        rests_on = own.rests_on if isinstance(own, Estimate) and own.rests_on is not None else self.case.slicing.rows
        rows = float(rests_on[index])
        return max(round(rows), 1) if modes.too_few_to_tell(reading, rows) else None

    @property
    def _vanished(self) -> list[tuple[Slice, int]]:
        """The reference's slices that the data should have, each with its rows there."""
        if not (counterpart := self._counterpart):
            return self.measured.vanished.get(self.case.slicing, [])
        return [(counterpart.slicing.slices[at], int(counterpart.slicing.rows[at])) for at in counterpart.unmatched]

    def _on_vanished_slices(self) -> Iterator[Verdict]:
        """A region that has dropped out of the data must not pass unseen."""
        spec = self.gate.spec
        for slice, rows in self._vanished:
            is_skipped = rows < spec.min_rows or spec.on_undefined == "skip"
            held = counted(rows, self.case.slicing.unit)
            message = f"This slice is absent from the data, and has {held} in the reference."
            status: GateStatus = "skipped" if is_skipped else "failed"
            yield self.gate.verdict(self.case.model, self.case.metric, slice, status, message, rows=0)

    def _on_absent_slice(self, wanted: dict[str, str | None]) -> Verdict:
        name = slice_name(wanted)
        message = (
            f"The slice {name} is absent from the data. {suggest(name, map(slice_name, self.case.slicing.slices))}"
        )
        return self.gate.verdict(self.case.model, self.case.metric, wanted, "failed", message.strip(), rows=0)

    def _on_slice(self, index: int, status: GateStatus, message: str, **numbers: Any) -> Verdict:
        case = self.case
        rows = int(case.slicing.rows[index])
        return self.gate.verdict(
            case.model, case.metric, case.slicing.slices[index], status, message, rows=rows, **numbers
        )
