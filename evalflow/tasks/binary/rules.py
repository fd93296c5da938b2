"""Chooses a model's threshold by a rule: for a rate to meet, or for the best value of a metric."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from evalflow.core.wording import number, percent
from evalflow.engine.replicates import FULL, effective_count
from evalflow.engine.roles import Recheck, Tie, Tuning
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array
from evalflow.errors import ConfigError, DataError
from evalflow.gates.degradation import distance_from_best
from evalflow.metrics.definition import Metric
from evalflow.metrics.ids import split_id
from evalflow.spec.tree import KeyPath
from evalflow.tasks.binary.keys import ThresholdRule
from evalflow.tasks.binary.threshold_search import Curve, Preference, search_thresholds
from evalflow.tasks.binary.top_metrics import half_window
from evalflow.tasks.tuning import Tuner, TuningRows

_ROUNDING = 1e-12  # a recall of exactly 0.8 must meet `recall: 0.8`, and equal costs must be a draw
_ONE_ROW = 1 + 1e-9  # an effective number of rows above this is that of several
# A rate's miss, as a share of the asked rate or of its complement, whichever is smaller.
_FAR = 0.05  # a reader would no longer call it the same rate
_HOPELESS = 0.5  # it is as near to selecting no row, or all, as to what was asked
_APART = 0.1  # the gap between two models, each of which is just _FAR off
_APART_ERRORS = 4  # standard errors of one rate; two samples and two models add their noise to the gap
_STUCK_ERRORS = 2  # standard errors of the selection rate; a threshold hardly ever crosses a tie that is larger
_ABOVE_ALL = 1e-6  # of the highest score; more than a float32's last digit


def tuner_of(model: str, rule: ThresholdRule, keys: KeyPath) -> Tuner:
    if rule.best:
        return _BestTuner(model, keys, rule.best)
    return _RateTuner(model, keys, rule.kind, getattr(rule, rule.kind))


@dataclass(frozen=True)
class _RuleTuner:
    model: str
    keys: KeyPath
    metric: str

    recorded_as = "threshold"

    def _refuse_undefined(self, curve: Curve, rows: TuningRows) -> None:
        if np.isnan(curve.values).all():
            raise DataError(
                f"No threshold of model {self.model!r} can be chosen by {self.metric}, which is undefined on dataset "
                f"{rows.dataset!r}: {rows.metric.undefined or 'it has no finite value'}. Check its rows and `positive`."
            )


@dataclass(frozen=True)
class _BestTuner(_RuleTuner):
    """Of equally good thresholds, the one that selects the fewest rows."""

    def check(self, metric: Metric) -> None:
        if metric.uses != "prediction":
            raise ConfigError(f"{metric.name} is the same at every threshold. Name a metric of labels, such as f1.")
        if metric.better is None and metric.ideal is None:
            raise ConfigError(f"{metric.name} has no good direction, so no threshold is best. Name one such as f1.")
        if "threshold" in split_id(self.metric)[1]:
            raise ConfigError(f"{self.metric} fixes the threshold that is to be chosen. Remove that argument.")

    def choose(self, rows: TuningRows) -> Tuning:
        def prefer(values: Array) -> Preference:
            distance = distance_from_best(rows.metric, values, None)
            least = np.fmin.reduce(distance)
            return Preference(_last(distance <= least + _ROUNDING * abs(least)), -distance)

        curve = search_thresholds(rows.data, rows.values_on, prefer)
        self._refuse_undefined(curve, rows)
        chosen = prefer(curve.values).chosen
        assert chosen is not None
        return Tuning(_in_own_units(curve, chosen, rows), float(curve.values[chosen]), int(rows.data.grouping.rows[0]))

    def recheck(self, threshold: float, rows: TuningRows) -> None:
        """Each model's best may lie at another rate."""


@dataclass(frozen=True)
class _RateTuner(_RuleTuner):
    """The threshold nearest to a selection rate, or the last one that keeps another rate on its good side."""

    asked: float

    def check(self, metric: Metric) -> None:
        """The config can name only rates that have a rule."""

    def choose(self, rows: TuningRows) -> Tuning:
        curve = search_thresholds(rows.data, rows.values_on, self._prefer)
        self._refuse_undefined(curve, rows)
        chosen = self._prefer(curve.values).chosen
        if chosen is None or np.isinf(curve.thresholds[chosen]) or self._breaks_rule(curve.values[chosen], _HOPELESS):
            self._refuse(curve, rows)
        across = self._across(curve, chosen)
        return Tuning(
            threshold=_in_own_units(curve, chosen, rows),
            reached=float(curve.values[chosen]),
            rows=int(rows.data.grouping.rows[0]),
            tie=None if across is None else self._tie(curve, chosen, across, rows),
            nearby=self._nearby(curve, chosen, rows) if rows.are_evaluated else None,
        )

    def recheck(self, threshold: float, rows: TuningRows) -> Recheck | None:
        data = Summary(rows.data.store, rows.data.grouping, rows.data.roles, threshold)
        reached = float(rows.values_on(data)[0])
        divisor = self._divisor(data)
        curve = search_thresholds(rows.data, rows.values_on, self._prefer)
        if np.isnan(reached) or np.isnan(curve.values).all():
            return None
        chosen = self._prefer(curve.values).chosen
        if chosen is None:
            chosen = int(np.nanargmin(abs(curve.values - self.asked)))
        variance = max(self.asked * (1 - self.asked), reached * (1 - reached))
        error = float(np.sqrt(variance / effective_count(divisor)[0]))
        tolerance = max(_APART * min(self.asked, 1 - self.asked), _APART_ERRORS * error)
        return Recheck(f"{self.metric}: {self.asked}", reached, tolerance, _in_own_units(curve, chosen, rows))

    def _divisor(self, data: Summary) -> Array:
        """The rows of which the rate is a share."""
        match self.metric:
            case "selection_rate":
                return data.total()
            case "precision":
                return data.total(data.prediction == 1)
            case _:
                return data.total(data.target == int(self.metric == "recall"))

    def _prefer(self, values: Array) -> Preference:
        excess = values - self.asked
        match self.metric:
            case "selection_rate":
                chosen = _last(abs(excess) <= abs(excess).min() + _ROUNDING)
            case "recall":
                chosen = _last(excess >= -_ROUNDING)
            case "precision":
                chosen = _first(excess >= -_ROUNDING)
            case _:
                chosen = _first(excess <= _ROUNDING)
        return Preference(chosen, -abs(excess))

    def _misses_by_more_than(self, reached: float, share: float) -> bool:
        return bool(abs(reached - self.asked) > share * min(self.asked, 1 - self.asked) + _ROUNDING)

    def _breaks_rule(self, reached: float, share: float) -> bool:
        """The other rates are met by any value on their good side."""
        return self.metric == "selection_rate" and self._misses_by_more_than(reached, share)

    def _across(self, curve: Curve, chosen: int) -> int | None:
        """The next threshold, if the asked rate lies between its rate and the chosen one's."""
        excess = curve.values[chosen] - self.asked
        is_higher = excess > 0 and self.metric != "precision"  # all rates but precision fall as the threshold rises
        across = chosen + 1 if is_higher else chosen - 1
        return None if abs(excess) <= _ROUNDING or across < 0 else across

    def _tie(self, curve: Curve, chosen: int, across: int, rows: TuningRows) -> Tie | None:
        """None if only one row lies between the two thresholds."""
        data = rows.data
        score = data.roles["thresholded"] + np.float64(0)  # which widens a float32
        between = curve.thresholds[min(chosen, across)]
        tied = data.total(score == between)
        above = data.total(score > between)
        data.wait()
        if effective_count(tied)[0] <= _ONE_ROW:
            return None
        excess, excess_across = curve.values[[chosen, across]] - self.asked
        if self.metric == "precision":  # its divisor grows with the tied rows that are taken
            excess_across *= 1 + tied[FULL, 0] / above[FULL, 0]
        reached = curve.values[chosen]
        return Tie(
            threshold_across=_in_own_units(curve, across, rows),
            reached_across=float(curve.values[across]),
            share=float(excess / (excess - excess_across)),
            is_far=self._misses_by_more_than(reached, _FAR),
            breaks_rule=self._breaks_rule(reached, _FAR),
        )

    def _nearby(self, curve: Curve, chosen: int, rows: TuningRows) -> tuple[float, float] | None:
        """Thresholds that select a few rows more, and a few less. None where ties hold the threshold in place."""
        effective_rows = rows.data.effective_rows[FULL, 0]
        rows.data.wait()
        error = np.sqrt(self.asked * (1 - self.asked) / effective_rows)
        steps = abs(np.diff(curve.values[max(chosen - 1, 0) : chosen + 2]))
        if steps.min() > _STUCK_ERRORS * error:
            return None
        reach = half_window(self.asked, effective_rows)
        lower = min(int(abs(curve.values - self.asked - reach).argmin()), max(chosen - 1, 0))
        higher = max(int(abs(curve.values - self.asked + reach).argmin()), chosen + 1)
        return _in_own_units(curve, lower, rows), _in_own_units(curve, higher, rows)

    def _refuse(self, curve: Curve, rows: TuningRows) -> NoReturn:
        possible = curve.values[:-1]  # of the thresholds that select some row
        nearest = int(np.nanargmin(abs(possible - self.asked)))
        raise DataError(
            f"Model {self.model!r} has no threshold with a {self.metric} of {percent(self.asked)} on dataset "
            f"{rows.dataset!r}. The nearest is {number(possible[nearest], beside=self.asked)}, at the threshold "
            f"{number(_in_own_units(curve, nearest, rows))}. Ask for a rate that its scores can reach, or set its "
            "threshold by number."
        )


def _first(holds: Array) -> int | None:
    return int(holds.argmax()) if holds.any() else None


def _last(holds: Array) -> int | None:
    return int(np.flatnonzero(holds)[-1]) if holds.any() else None


def _in_own_units(curve: Curve, place: int, rows: TuningRows) -> float:
    """A result holds no infinity, so the threshold that selects no row is given as just above all scores."""
    threshold = curve.thresholds[place]
    if np.isinf(threshold):
        highest = curve.thresholds[place - 1]
        threshold = highest + _ABOVE_ALL * max(abs(highest), 1)
    return float(threshold * rows.data.roles.score_sign + 0.0)
