"""Gives every gate's verdicts. Whatever a gate could not check counts against the model."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evalflow.core.wording import number, slice_name, too_few_sentence
from evalflow.data.slicing import Slicing, find_slice
from evalflow.engine.terms import Array
from evalflow.errors import counted, suggest
from evalflow.gates import modes, policy
from evalflow.gates.advice import times_the_rows_needed
from evalflow.gates.cases import Case, bounds_change, build_case, vanished_slices
from evalflow.gates.gaps import judge_gap
from evalflow.gates.gate import Gate
from evalflow.gates.occasion import Occasion
from evalflow.gates.outliers import look_past_outliers
from evalflow.gates.second_look import SecondLook
from evalflow.gates.undefined import breach_without_value, judge_undefined, lacks_a_value
from evalflow.intervals.estimates import Estimate
from evalflow.metrics.ids import MetricId
from evalflow.metrics.measurements import Key, Measurements
from evalflow.result.records import Finding, GateStatus, Slice, Verdict
from evalflow.spec.sections import GateSpec


def judge_gates(
    gates: Sequence[Gate], measured: Measurements, occasion: Occasion, second_look: SecondLook | None = None
) -> tuple[list[Verdict], list[Finding]]:
    """The verdicts, and the findings about the gates themselves. Without a second look, the first one stands."""
    verdicts = [verdict for gate in gates for verdict in _Judging(gate, measured, occasion, second_look).verdicts()]
    vanished = {
        finding.message: finding
        for gate in gates
        for finding in vanished_slices(gate.spec, list(filter(None, gate.slicings)), occasion)
    }
    notices = policy.notices([(gate.spec, gate.metric.metric, gate.models) for gate in gates])
    return verdicts, [*vanished.values(), *notices]


@dataclass
class _Judging:
    gate: Gate
    measured: Measurements
    occasion: Occasion
    second_look: SecondLook | None

    @property
    def spec(self) -> GateSpec:
        return self.gate.spec

    def verdicts(self) -> Iterator[Verdict]:
        slicings = self.gate.slicings
        cases = {
            model: [
                self._case((model, metric, slicing), self.measured)
                for metric in self._metrics_of(model)
                for slicing in filter(None, slicings)
            ]
            for model in self.gate.models
        }
        alpha = 1 - self.measured.confidence
        checks = sum(len(case.claims) * self._testable(case) for each in cases.values() for case in each)
        alpha_each = alpha / max(checks, 1) if self.spec.mode == "lenient" else alpha  # Bonferroni
        if not self.gate.models:
            yield self._verdict(
                None, self.gate.metric, {}, "failed", "The gate applies to no model, so it checked nothing."
            )
        for model, of_model in cases.items():
            verdicts = [verdict for case in of_model for verdict in self._judge(case, alpha, alpha_each)]
            if lapse := self._lapse(slicings, verdicts):
                verdicts.append(self._verdict(model, self.gate.metric, {}, "failed", lapse))
            yield from policy.soften(verdicts, self.spec, self.occasion.run_date)

    def _case(self, key: Key, measured: Measurements) -> Case:
        return build_case(self.spec, key, measured, self.occasion)

    def _lapse(self, slicings: list[Slicing | None], verdicts: list[Verdict]) -> str | None:
        """What the gate asks for and could not check at all."""
        if None in slicings:
            return "There are no cross-validation folds to check."
        if self.spec.max_gap is not None and not any(each and each.spec.columns for each in slicings):
            return "The gate checked no gap: it found no slicing. List one under the gate's `slices`."
        if all(verdict.status == "skipped" for verdict in verdicts):
            return f"The gate checked nothing: {'every slice was skipped' if verdicts else 'it found no slices'}."
        return None

    def _metrics_of(self, model: str | None) -> list[MetricId]:
        """`term=*` stands for the model's own terms."""
        everyone = self.measured.expansions.get(self.gate.metric, [self.gate.metric])
        return [each for each in everyone if (model, each, self.measured.whole) in self.measured.estimates] or everyone[
            :1
        ]

    def _selected(self, slicing: Slicing) -> list[int]:
        if not self.spec.slices.one:
            return list(range(len(slicing.slices)))
        index = find_slice(self.spec.slices.one, slicing.slices)
        return [] if index is None else [index]

    def _too_small(self, slicing: Slicing, index: int) -> str | None:
        # Rows that lack only a prediction count, so that a model cannot shrink a slice by abstaining.
        if (rows := int(slicing.rows[index] + slicing.dropped[index] - slicing.no_target[index])) < self.spec.min_rows:
            return f"Skipped: {counted(rows, 'row')}, fewer than min_rows {self.spec.min_rows:,}."
        known = self.measured.positives.get(slicing)
        if known is not None and (positives := round(known[index])) < self.spec.min_positives:
            return f"Skipped: {counted(positives, 'positive')}, fewer than min_positives {self.spec.min_positives:,}."
        return None

    def _testable(self, case: Case) -> int:
        return sum(
            not (self._too_small(case.slicing, index) or case.own.undefined[index])
            for index in self._selected(case.slicing)
        )

    def _judge(self, case: Case, alpha: float, alpha_each: float) -> Iterator[Verdict]:
        slicing, selected = case.slicing, self._selected(case.slicing)
        if self.spec.slices.one and not selected:
            wanted = slice_name(self.spec.slices.one)
            message = f"The slice {wanted} is absent from the data. {suggest(wanted, map(slice_name, slicing.slices))}"
            yield self._verdict(case.model, case.metric, self.spec.slices.one, "failed", message.strip(), rows=0)
        judged = np.zeros(len(slicing.slices), dtype=bool)
        judged[[index for index in selected if not self._too_small(slicing, index)]] = True
        readings = [self._read(case, position, judged, alpha, alpha_each) for position in range(len(case.claims))]
        exclusions = self._exclusions(case, selected, judged, alpha_each)
        starts_record = bounds_change(self.spec) and self.spec.against and self.occasion.new_baseline
        compared = []
        for index in selected:
            if excluded := exclusions.get(index):
                if case.claims or starts_record or slicing.spec.columns:
                    yield self._on_slice(case, index, *excluded)
                continue
            compared.append(index)
            if case.claims:
                yield self._weigh(case, index, [each[index] for each in readings])
            elif starts_record:
                message = (
                    f"{case.metric} is {number(case.own.value[index])}. This run is the new baseline, so there is "
                    "nothing to compare."
                )
                yield self._on_slice(case, index, "passed", message)
        if self.spec.max_gap is not None and slicing.spec.columns:
            status, message, numbers = judge_gap(case, compared, self.spec.max_gap)
            yield self._verdict(case.model, case.metric, {}, status, message, **numbers)

    def _read(self, case: Case, position: int, judged: Array, alpha: float, alpha_each: float) -> list[modes.Reading]:
        """One claim's numbers on every slice, after a second look where the first leaves a doubt."""
        key = case.model, case.metric, case.slicing
        claim = case.claims[position]
        readings = modes.read(claim, alpha, alpha_each)
        is_strict = self.spec.mode == "strict"

        def without(slices: Array, set_aside: Sequence[Array]) -> tuple[Case, Array]:
            assert self.second_look
            measured, rows_aside = self.second_look.without(key, slices, set_aside)
            return self._case(key, measured), rows_aside

        in_doubt = judged & bool(self.second_look) & [modes.is_in_doubt(self.spec.mode, each) for each in readings]
        shown = look_past_outliers(
            case, position, in_doubt, without, to_prove=is_strict, alpha=alpha, alpha_each=alpha_each
        )
        for index in np.flatnonzero(shown.rows_aside):
            end = "low" if claim.is_floor == is_strict else "high"
            changes = {"worst" if is_strict else "best": shown.margin_limit[index], end: getattr(shown, end)[index]}
            readings[index] = replace(readings[index], rows_aside=round(shown.rows_aside[index]), **changes)

        if is_strict and (judged & [each.worst < 0 <= each.best for each in readings]).any():
            needed = times_the_rows_needed(
                lambda times: self._case(key, self.measured.with_more_rows(key, times)).claims[position],
                claim.margin,
                alpha,
            )
            readings = [
                replace(each, times_needed=times) for each, times in zip(readings, needed.tolist(), strict=True)
            ]
        return readings

    def _exclusions(
        self, case: Case, selected: list[int], judged: Array, alpha_each: float
    ) -> dict[int, tuple[GateStatus, str]]:
        """The verdicts on the slices that cannot be judged by their numbers."""
        exclusions: dict[int, tuple[GateStatus, str]] = {
            index: ("skipped", message) for index in selected if (message := self._too_small(case.slicing, index))
        }
        undefined = judged & lacks_a_value(case)
        if not undefined.any():
            return exclusions
        blameless = np.zeros_like(undefined)
        own_undefined = undefined & np.isnan(case.own.value)
        if (
            self.second_look
            and self.spec.mode == "lenient"
            and case.metric.metric.uses != "fit"
            and own_undefined.any()
        ):
            blameless = self.second_look.undefined_for_any_model((case.model, case.metric, case.slicing), own_undefined)
        breaches = breach_without_value(case, alpha_each)
        for index in np.flatnonzero(undefined).tolist():
            exclusions[index] = judge_undefined(self.spec, case, index, blameless[index], breaches.get(index))
        return exclusions

    def _weigh(self, case: Case, index: int, readings: list[modes.Reading]) -> Verdict:
        """The verdict of the bound that fares worst."""
        decisions = [modes.decide(self.spec.mode, reading, int(case.slicing.rows[index])) for reading in readings]
        worst = min(
            range(len(readings)),
            key=lambda each: (("failed", "skipped", "passed").index(decisions[each][0]), readings[each].margin),
        )
        (status, advice), claim, reading = decisions[worst], case.claims[worst], readings[worst]
        message = f"{modes.state(case, claim, reading, index, self.spec)} {advice}".strip()
        numbers = {
            name: value if math.isfinite(value := getattr(reading, name)) else None
            for name in ("value", "low", "high", "bound", "margin")
        }
        verdict = self._on_slice(case, index, status, message, kind=claim.kind, **numbers)
        if self.spec.mode == "point" and status == "passed" and case.metric.metric.uses != "nothing":
            self._say_if_too_few(verdict, case, index, reading)
        return verdict

    def _say_if_too_few(self, verdict: Verdict, case: Case, index: int, reading: modes.Reading) -> None:
        rows = int(case.slicing.rows[index])
        known = case.own.rests_on if isinstance(case.own, Estimate) else None
        rests_on = rows if known is None else float(known[index])
        if modes.too_few_to_tell(reading, rests_on):
            verdict.too_few = max(round(rests_on), 1)
            verdict.message += f" {too_few_sentence('It', verdict.too_few, self.measured.dataset_rows)}"

    def _on_slice(self, case: Case, index: int, status: GateStatus, message: str, **numbers: Any) -> Verdict:
        slicing = case.slicing
        return self._verdict(
            case.model, case.metric, slicing.slices[index], status, message, rows=int(slicing.rows[index]), **numbers
        )

    def _verdict(
        self, model: str | None, metric: MetricId, slice: Slice, status: GateStatus, message: str, **numbers: Any
    ) -> Verdict:
        gate = self.spec
        return Verdict(
            name=self.gate.name,
            model=model,
            metric=str(metric),
            slice=slice,
            status=status,
            message=message,
            mode=gate.mode,
            severity=gate.severity,
            **numbers,
        )
