"""The first gates. A trial run shows how noisy each metric is on a file of this size, and the bounds allow for that."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evalflow.data.vocabulary import says
from evalflow.result.records import Evaluation, MetricValue
from evalflow.tasks.hints import Floor, Margin, Plan

Gate = dict[str, Any]

SLICE_ROWS = 30  # a smaller slice tells little
# Half-widths of an interval. Two healthy days differ by less, and the later one's own interval fits in too.
_ROOM = 3
_LEAST_STEP = 0.001  # bounds are inclusive, and a constant model scores exactly what guessing does
_SHARE_OF_SKILL = 0.25  # of today's skill that a later model must keep, so that an easier or a harder day passes
_LEAST_SLACK = 0.25  # where guessing has no fixed value: the share by which a later day may be worse than today
_WIDEST_MARGIN = 4  # times the usual one, however small the file
# Lenient margins, in half-widths. With none, each gate would fail one healthy day in twenty. With these, the main
# metric fails about one in forty, and a further one hardly any.
_NOISE_IN_MAIN_MARGIN = 0.15
_NOISE_IN_FURTHER_MARGINS = 0.75
_MARGIN_IN_SLICES = 5  # times the usual one
_CLEAR_OF_PERFECT = 1.45  # upper arms of the interval: about five errors, so a day with none is rare
_LEAST_ROWS = 0.5  # of today's


@dataclass(frozen=True)
class Trial:
    result: Evaluation

    def values(self, metric: str) -> list[MetricValue]:
        return [
            each for each in self.result.metrics if each.metric == metric and not each.slice and each.value is not None
        ]

    def noise_of_difference(self, margin: Margin) -> float | None:
        """The widest half-width among the candidates, in the margin's own terms."""
        found = [each for each in self.result.comparisons if each.metric == margin.metric and not each.slice]
        widths = [(each.high - each.low) / 2 for each in found if each.low is not None and each.high is not None]
        of_baseline = [
            abs(each.value or 0) for each in self.values(margin.metric) if each.model == self.result.baseline
        ]
        scale = next(iter(of_baseline), 0) if margin.is_relative else 1
        return max(widths) / scale if widths and scale else None

    def has_intervals(self, column: str, metric: str) -> bool:
        return any(
            each.metric == metric and column in each.slice and each.low is not None and each.rows >= SLICE_ROWS
            for each in self.result.metrics
        )


def first_gates(plan: Plan, trial: Trial, slices: list[str], *, is_searched: bool) -> list[Gate]:
    result = trial.result
    gates = [gate for floor in plan.floors for gate in _bounds(floor, trial)]
    gates += map(dict, plan.gates)
    if result.baseline:
        main = plan.margins[0]
        comparisons = [_comparison(margin, trial, is_main=margin is main) for margin in plan.margins]
        gates += comparisons
        if comparisons[0]["mode"] == "lenient":  # on so few rows it passes a loss, which should at least be shown
            seeming = {"metric": main.metric, "max_degradation": _written(main, main.amount), "severity": "warn"}
            gates.append({"name": f"{main.metric} looks no worse", **seeming})
        local: Gate = {"metric": main.metric, "max_degradation": _written(main, main.amount * _MARGIN_IN_SLICES)}
    else:
        floor = plan.floors[0]
        local = {"metric": floor.metric, "min": floor.guessing} if floor.holds_in_slices else {}
    if local and (judged := [column for column in slices if trial.has_intervals(column, str(local["metric"]))]):
        gates.append(
            {"name": "no slice is much worse", **local, "slices": judged, "mode": "lenient", "min_rows": SLICE_ROWS}
        )
    if result.baseline and is_searched:
        gates.append({"name": "no found slice is much worse", **local, "slices": "found", "mode": "lenient"})
    gates.append({"name": "enough rows", "metric": "rows", "min": max(1, int(result.rows * _LEAST_ROWS))})
    candidates = [name for name in result.models if name != result.baseline]
    contenders = [name for name in candidates if not says(name, "yardstick") or says(name, "newcomer")]
    if result.baseline and contenders and contenders != candidates:
        return [gate | {"models": contenders} for gate in gates]
    return gates


def better_than_guessing(metric: str) -> Gate:
    """For an evaluation whose baseline guesses."""
    return {"name": "better than guessing", "metric": metric, "min_improvement": _LEAST_STEP * 10, "mode": "strict"}


def _noise(value: MetricValue, better: str = "higher") -> float:
    """How far the interval reaches to the bad side."""
    end = value.low if better == "higher" else value.high
    return abs(value.value or 0) if end is None else abs((value.value or 0) - end)


def _bounds(floor: Floor, trial: Trial) -> Iterator[Gate]:
    values = sorted(trial.values(floor.metric), key=lambda each: each.value or 0, reverse=floor.better == "lower")
    if floor.guessing is not None:
        proven = (values[-1].value or 0) - _ROOM * _noise(values[-1]) - floor.guessing if values else 0
        least = round(floor.guessing + max(_LEAST_STEP, proven * _SHARE_OF_SKILL), 3)
        yield {"name": "better than guessing", "metric": floor.metric, "min": least, "mode": floor.mode}
    elif values:
        usual = next((each for each in values if each.model == trial.result.baseline), values[-1])
        yield {"name": f"{floor.metric} holds up", "metric": floor.metric, **_near(usual, floor.better)}
    if floor.perfect is not None and values:
        gap = floor.perfect - (values[0].value or 0)
        # Where even the weakest model is all but perfect, a healthy day may be perfect too.
        upper_arm = _noise(values[0], better="lower")
        if gap < 1e-9 or gap > upper_arm * _CLEAR_OF_PERFECT:
            most = floor.perfect - (min(_LEAST_STEP, gap / 10) if gap >= 1e-9 else _LEAST_STEP)
            yield {"name": "not a copy of the target", "metric": floor.metric, "max": round(most, 10)}


def _near(usual: MetricValue, better: str) -> Gate:
    value = usual.value or 0
    slack = max(_ROOM * _noise(usual, better), _LEAST_SLACK * abs(value))
    if better == "lower":
        return {"max": _rounded(value + slack)}
    least = value - slack if value < 0 else max(value - slack, value * _SHARE_OF_SKILL) or _LEAST_STEP
    return {"min": _rounded(least)}


def _comparison(margin: Margin, trial: Trial, *, is_main: bool) -> Gate:
    """Strict where a file of this size can prove the margin. Otherwise it would block every equal model."""
    noise = trial.noise_of_difference(margin)
    gate = {"name": f"{margin.metric} is no worse", "metric": margin.metric}
    if noise is None or noise * _ROOM <= margin.amount:
        return gate | {"max_degradation": _written(margin, margin.amount), "mode": "strict"}
    share = _NOISE_IN_MAIN_MARGIN if is_main else _NOISE_IN_FURTHER_MARGINS
    amount = min(max(noise * share, margin.amount / 2), margin.amount * _WIDEST_MARGIN)
    return gate | {"max_degradation": _written(margin, amount), "mode": "lenient"}


def _written(margin: Margin, amount: float) -> float | str:
    return f"{_rounded(amount * 100):g}%" if margin.is_relative else _rounded(amount)


def _rounded(number: float) -> float:
    return float(f"{number:.2g}")
