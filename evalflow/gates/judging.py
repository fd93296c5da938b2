"""Gives every gate's verdicts. Whatever a gate could not check counts against the model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evalflow.config.model import GateSpec
from evalflow.context import Context
from evalflow.data.slices import Slicing, find_slice
from evalflow.errors import counted, suggest
from evalflow.evaluation.measuring import Measurements
from evalflow.evaluation.subject import Subject
from evalflow.gates import modes, policy
from evalflow.gates.cases import Case, bounds_change, build_case, vanished_slices
from evalflow.gates.gaps import judge_gap
from evalflow.intervals.estimates import Stated
from evalflow.metrics.ids import MetricId
from evalflow.result.records import Finding, GateStatus, Slice, Verdict
from evalflow.result.wording import number, slice_name


def judge(
    evaluation: str, subject: Subject, measured: Measurements, context: Context
) -> tuple[list[Verdict], list[Finding]]:
    names = policy.gate_names(subject.spec.gates, sliced=bool(subject.spec.slices))
    gates = [
        _Gate(name, spec, evaluation, subject, measured, context)
        for name, spec in zip(names, subject.spec.gates, strict=True)
    ]
    verdicts = [verdict for gate in gates for verdict in gate.verdicts()]
    vanished = {
        finding.message: finding
        for gate in subject.spec.gates
        for finding in vanished_slices(gate, list(filter(None, subject.gated_slicings(gate))), evaluation, context)
    }
    notices = policy.notices([(gate.spec, gate.asked.metric, gate.models) for gate in gates])
    return verdicts, [*vanished.values(), *notices]


@dataclass
class _Gate:
    name: str
    spec: GateSpec
    evaluation: str
    subject: Subject
    measured: Measurements
    context: Context

    @cached_property
    def asked(self) -> MetricId:
        return self.context.registry.resolve(self.spec.metric, self.subject.spec.task)

    @cached_property
    def models(self) -> list[str | None]:
        return list(
            self.spec.models
            or (model for model in self.subject.models if model is None or model != self.measured.baseline)
        )

    def verdicts(self) -> Iterator[Verdict]:
        slicings = self.subject.gated_slicings(self.spec)
        cases = {
            model: [
                build_case(self.spec, (model, metric, slicing), self.measured, self.evaluation, self.context)
                for metric in self._metrics_of(model)
                for slicing in filter(None, slicings)
            ]
            for model in self.models
        }
        alpha = 1 - self.subject.spec.intervals.confidence
        checks = sum(len(case.claims) * self._testable(case) for each in cases.values() for case in each)
        alpha_each = alpha / max(checks, 1) if self.spec.mode == "lenient" else alpha  # Bonferroni
        if not self.models:
            yield self._verdict(None, self.asked, {}, "failed", "The gate applies to no model, so it checked nothing.")
        for model, of_model in cases.items():
            verdicts = [verdict for case in of_model for verdict in self._judge(case, alpha, alpha_each)]
            if lapse := self._lapse(slicings, verdicts):
                verdicts.append(self._verdict(model, self.asked, {}, "failed", lapse))
            yield from policy.soften(verdicts, self.spec, self.context.run_date)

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
        everyone = self.measured.expansions[self.asked]
        return [
            each for each in everyone if (model, each, self.subject.slicings[0]) in self.measured.estimates
        ] or everyone[:1]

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
        readings = [modes.read(claim, alpha, alpha_each) for claim in case.claims]
        starts_record = bounds_change(self.spec) and self.spec.against and self.context.new_baseline
        compared = []
        for index in selected:
            if excluded := self._excluded(case, index):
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

    def _excluded(self, case: Case, index: int) -> tuple[GateStatus, str] | None:
        """The verdict on a slice that cannot be judged by its numbers."""
        if message := self._too_small(case.slicing, index):
            return "skipped", message
        own, other = case.own.undefined[index], case.reference.undefined[index] if case.reference else None
        compares = any(claim.kind not in ("min", "max") for claim in case.claims)
        if not own and not (other and compares):
            return None
        # Missing history is no property of a slice's data, and no setting excuses it.
        lost = self.spec.against and compares and not isinstance(case.reference, Stated)
        skips = not lost and (self.spec.on_undefined == "skip" or (self.spec.mode == "lenient" and own and other))
        whose = (
            f"{case.metric} is undefined: {own}"
            if own and not lost
            else f"{case.metric} is undefined for {case.reference_name}: {other}"
        )
        return "skipped" if skips else "failed", whose.rstrip(".") + ("" if whose.endswith("?") else ".")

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
        return self._on_slice(case, index, status, message, kind=claim.kind, **numbers)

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
            name=self.name,
            model=model,
            metric=str(metric),
            slice=slice,
            status=status,
            message=message,
            mode=gate.mode,
            severity=gate.severity,
            **numbers,
        )
