"""`select`: ranks the candidates, and picks the best one that passes all its gates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from evalflow.gates.degradation import Degradation, distance_from_best
from evalflow.gates.ties import value_at_rule
from evalflow.metrics.ids import MetricId
from evalflow.metrics.measurements import Measurements
from evalflow.result.numbers import numbers
from evalflow.result.records import Evaluation, Leaderboard, Standing, Verdict


@dataclass(frozen=True)
class Selection:
    metric: MetricId
    candidates: list[str]
    measured: Measurements
    of_gates: list[Verdict]
    failed_elsewhere: Mapping[str, str]  # by model, another evaluation in which it failed

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """Those of the gates, and a failure for each candidate that cannot be ranked or has failed elsewhere."""
        failures = [*filter(None, map(self._as_unranked, self.candidates))]
        failures += filter(None, map(self._as_failed_elsewhere, self.candidates))
        return [*self.of_gates, *failures]

    def _as_unranked(self, model: str) -> Verdict | None:
        if model in self._ranked:
            return None
        message = f"{self.metric} is undefined, so the model cannot be ranked: {self._why_undefined(model)}."
        return self._failure(f"select by {self.metric}", model, message)

    def _as_failed_elsewhere(self, model: str) -> Verdict | None:
        if not (other := self.failed_elsewhere.get(model)):
            return None
        message = (
            f"{model} failed a gate of the evaluation {other!r}, so it cannot be selected. If that is another model, "
            "give it another name."
        )
        return self._failure(f"the gates of {other}", model, message)

    def _failure(self, name: str, model: str, message: str) -> Verdict:
        return Verdict(name=name, model=model, metric=str(self.metric), slice={}, status="failed", message=message)

    @cached_property
    def selected(self) -> str | None:
        """A failed gate on the baseline, or on the data, is no candidate's, and leaves none to ship."""
        if not self._failed_gates.keys() <= set(self.candidates):
            return None
        passing = (model for model in self._ranked if model in self.candidates and model not in self._failed_gates)
        return next(passing, None)

    def leaderboard(self, paired_with: Callable[[str], Measurements]) -> Leaderboard:
        """`paired_with` gives the measurements with another model in the place of the baseline."""
        leader = self.selected or next((model for model in self._ranked if model in self.candidates), None)
        against_leader = paired_with(leader) if leader else None
        unranked = [model for model in self.candidates if model not in self._ranked]
        standings = [self._standing(model, against_leader) for model in (*self._ranked, *unranked)]
        return Leaderboard(str(self.metric), leader, standings)

    @cached_property
    def _failed_gates(self) -> dict[str | None, dict[str, None]]:
        """Their names in order, for each model that failed any."""
        names: dict[str | None, dict[str, None]] = {}
        for verdict in self.verdicts:
            if verdict.status == "failed":
                names.setdefault(verdict.model, {})[verdict.name] = None
        return names

    @cached_property
    def _ranked(self) -> list[str]:
        """The models that have a value, the best first. The baseline is among them, for comparison."""
        distances = {
            model: distance_from_best(
                self.metric.metric, value_at_rule(estimate)[0], self.measured.level(model, self.metric)
            )
            for model in filter(None, [self.measured.baseline, *self.candidates])
            if (estimate := self.measured.estimates.get((model, self.metric, self.measured.whole)))
            and estimate.undefined[0] is None
        }
        return sorted(distances, key=distances.__getitem__)

    def _why_undefined(self, model: str) -> str:
        estimate = self.measured.estimates.get((model, self.metric, self.measured.whole))
        return ((estimate and estimate.undefined[0]) or "the model has no such value").rstrip(".")

    def _standing(self, model: str, against_leader: Measurements | None) -> Standing:
        failed = list(self._failed_gates.get(model, ()))
        if against_leader is None or model not in self._ranked or model == against_leader.baseline:
            return Standing(model=model, failed_gates=failed)
        leader = against_leader.baseline
        key = model, self.metric, self.measured.whole
        behind = Degradation.of(
            self.metric.metric,
            self.measured.estimates[key].value,
            self.measured.estimates[leader, *key[1:]].value,
            partial(against_leader.difference, key),
            (self.measured.level(model, self.metric), self.measured.level(leader, self.metric)),
        )
        # The data chose the leader, so any pair of models might have been this one. Bonferroni allows for them all.
        pairs = len(self._ranked) * (len(self._ranked) - 1) // 2
        limits = behind.limits((1 - self.measured.confidence) / pairs)
        value, low, high = numbers(np.concatenate([behind.value, *limits]))
        is_tied = bool(limits[0][0] <= 0 <= limits[1][0])
        return Standing(model=model, failed_gates=failed, behind=value, low=low, high=high, is_tied=is_tied)


def failures_to_heed(evaluation: Evaluation, of_run: Sequence[Evaluation]) -> dict[str, str]:
    """If its winner failed in another evaluation, then for each model that did, the name of one.

    A name stands for one model throughout a run, unless it predicts another target. A failed run ships nothing.
    """
    if any(each.status == "failed" for each in of_run):
        return {}
    failures = {
        verdict.model: other.name
        for other in of_run
        if other is not evaluation and len({other.target, evaluation.target} - {None}) <= 1
        for verdict in other.gates
        if verdict.model and verdict.status == "failed"
    }
    return failures if evaluation.selected in failures else {}
