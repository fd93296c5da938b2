"""What a reader should know about the scores."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import permutations

import polars as pl

from evalflow.core.columns import NO_PREDICTION, model_column
from evalflow.core.wording import number
from evalflow.data.checks import is_absent
from evalflow.data.rows import Rows, counted_rows, frequency_among
from evalflow.errors import counted
from evalflow.metrics.ids import split_id
from evalflow.result.records import Finding
from evalflow.tasks.scores.keys import ScoresSpec, role_of
from evalflow.tasks.scores.scales import ScoreScale, ranges_by_model

# Seconds and minutes are 60 apart. Two models seldom are, at both ends of their values.
_APART_AS_UNITS = 30
_FAILURE_CODES = (-1, -99, -999, -9999)
_WIDEST_SIGNED_SCALE = 3  # on a scale such as -1 to 1 or -3 to 3, -1 is a grade like any other


@dataclass(frozen=True)
class ScoreFindings:
    spec: ScoresSpec
    rows: Rows
    scales: Mapping[str, ScoreScale]

    def all(self) -> list[Finding]:
        return [
            *self._on_blanks(),
            *self._on_constant_scores(),
            *self._on_units(),
            *self._on_codes(),
            *self._on_bounds(),
        ]

    def _on_blanks(self) -> Iterator[Finding]:
        """`max_missing` has allowed them. But a model that times out on its hard examples looks the better for it."""
        if not self.rows.dropped:
            return
        complete = [score for score, scale in self.scales.items() if not scale.is_partial]
        frequency = frequency_among(self.rows.everything.schema)

        def blanks(model: str) -> pl.Expr:
            is_blank = pl.any_horizontal(is_absent(pl.col(model_column(model, role_of(each)))) for each in complete)
            return counted_rows(frequency, is_blank)

        by_position = [blanks(model).alias(str(position)) for position, model in enumerate(self.spec.models)]
        (found,) = self.rows.everything.filter(pl.col(NO_PREDICTION)).ask(lambda part: part.select(by_position))
        for model, count in zip(self.spec.models, found.sum().row(0), strict=True):
            if count:
                message = (
                    f"{model} lacks a score on {counted(count, 'row')}, which no model is then judged on. If those are "
                    "its failures, count them so under the dataset's `columns`, as in `correct: COALESCE(correct, 0)`."
                )
                yield Finding("scores_blank", message, model, prominent=True)

    def _on_constant_scores(self) -> Iterator[Finding]:
        for score, scale in self.scales.items():
            if scale.lowest == scale.highest and not scale.is_partial and self.rows.count > 1:
                message = f"{score} is {number(scale.lowest)} in every row, so it cannot tell better from worse."
                yield Finding("score_constant", message)

    def _on_units(self) -> Iterator[Finding]:
        """This is not refused, since a cache or a small model can really be that much faster or cheaper."""
        for score in self.scales:
            ranges = ranges_by_model(score, self.spec, self.rows)
            for small, large in permutations(ranges, 2):
                ends = zip(ranges[small], ranges[large], strict=True)
                if all(0 < _APART_AS_UNITS * lesser <= greater for lesser, greater in ends):
                    spans = [" to ".join(map(number, ranges[model])) for model in (small, large)]
                    message = (
                        f"{score} runs from {spans[0]} for {small}, and from {spans[1]} for {large}. Check that both "
                        "are in one unit."
                    )
                    yield Finding("units_differ", message, prominent=True)
                    break

    def _on_codes(self) -> Iterator[Finding]:
        """Harnesses write -1 for a call that failed, which as a latency is the best of all. But a reward may be -1."""
        for score in self.scales:
            for model, (lowest, highest) in ranges_by_model(score, self.spec, self.rows).items():
                if lowest in _FAILURE_CODES and highest > _WIDEST_SIGNED_SCALE:
                    message = (
                        f"The lowest {score} of {model} is exactly {lowest:g}, and counts as that number. If it marks "
                        "a failure, put a bad score in its place under the dataset's `columns`."
                    )
                    yield Finding("score_like_a_code", message, model, prominent=True)

    def _on_bounds(self) -> Iterator[Finding]:
        """Such a bound is not refused, since a count that is 0 or 1 today may be 3 tomorrow."""
        for gate in self.spec.gates:
            name, arguments = split_id(gate.metric)
            score = str(arguments.get("of"))
            allowed = gate.max_degradation
            bounds = [gate.max, gate.max_gap, allowed.amount if allowed and not allowed.relative else None]
            largest = max(filter(None, bounds), default=0)
            if name in ("mean", "corrected_mean") and self.scales[score].is_binary and largest >= 1:
                message = (
                    f"{score} is 0 or 1 in every row, so the bound {number(largest)} on {gate.metric} cannot be "
                    f"breached. If it is a percentage, write {largest / 100:g}."
                )
                yield Finding("bound_out_of_reach", message, prominent=True)
