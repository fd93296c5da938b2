"""A first config for predicted numbers, with their bounds, their quantiles and their exposure."""

import math
import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from evalflow.data.profile import ColumnProfile, both_finite, correlation
from evalflow.data.vocabulary import says, stem_of, words_of
from evalflow.errors import ConfigError
from evalflow.tasks.hints import Floor, FoundColumns, Guess, Hints, Margin, Model, Plan, sql_name
from evalflow.tasks.regression.forms import rounded_share

# Past this, a few rows make up the variance, and r2 swings from day to day. The order of the rows does not.
_MOST_SKEWNESS = 2
_MOST_BIAS = 0.25  # in standard deviations of the target
_BALANCED = {"name": "calibrated", "metric": "observed_over_expected", "min": 0.8, "max": 1.25, "mode": "lenient"}
_COVERAGE_SLACK = 0.1
_QUANTILE = re.compile(r"(?i)(.*?)[-_. ]?(?:(?<![a-z])(?:q|p|quantile)_?(\d\d?)|(?:q|quantile)?_?(0\.\d+))")


def hints_for_numbers(found: FoundColumns, reason: str, specificity: int) -> Hints | None:
    target = found.target
    if not (target and target.is_number):
        return None
    return Hints(
        reason=reason,
        specificity=specificity,
        plan=lambda: with_exposure(plan_for_numbers(target, found), target, found),
    )


def plan_for_numbers(target: ColumnProfile, found: FoundColumns) -> Plan:
    models, used = _models(found)
    is_skewed = target.low >= 0 and (target.sample.skew() or 0) > _MOST_SKEWNESS
    if is_skewed or (target.low >= 0 and found.saying("exposure")):
        floor = Floor("gini", guessing=0, perfect=1)
    else:
        floor = Floor("r2", guessing=0, perfect=1, mode="point")
    gates = [_BALANCED if target.low >= 0 else _unbiased(target), *_coverage(models)]
    return Plan(
        models=models,
        used=used,
        fitted_model={"fit": "ols"},
        floors=[floor],
        margins=[Margin("rmse", 0.02, is_relative=True), *([Margin("gini", 0.02)] if floor.metric == "gini" else [])],
        gates=gates,
    )


def _unbiased(target: ColumnProfile) -> dict[str, Any]:
    most = float(f"{_MOST_BIAS * np.nanstd(target.numbers):.2g}")
    return {"name": "calibrated", "metric": "bias", "min": -most, "max": most, "mode": "lenient"}


def _coverage(models: dict[str, Model]) -> list[dict[str, Any]]:
    levels = {model.get("level") if isinstance(model, dict) else None for model in models.values()}
    if len(levels) != 1 or (level := levels.pop()) is None:
        return []
    return [
        {
            "name": "intervals hold",
            "metric": "coverage",
            "min": round(max(level - _COVERAGE_SLACK, 0), 3),
            "mode": "lenient",
        }
    ]


def _models(found: FoundColumns) -> tuple[dict[str, Model], list[ColumnProfile]]:
    numbers = [column for column in (*found.predictions, *found.others) if column.is_number]
    quantiles = _quantiles(numbers)
    used = [column for group in quantiles.values() for column in group.values()]
    points = [column for column in found.predictions if column.is_number and column not in used]
    models: dict[str, Model] = {}
    for point in points:
        owner = next((name for name in quantiles if stem_of(name) == stem_of(point.name)), None)
        of_point = {} if owner is None else quantiles.pop(owner)
        ends = _ends(point, found, is_alone=len(points) == 1)
        used += [column for pair in ends.values() for column in pair]
        models[point.name] = _model(point, ends, of_point)
    for name, group in quantiles.items():
        if 0.5 in group:
            models[name or "model"] = {"quantiles": {share: column.name for share, column in sorted(group.items())}}
    return models, used


def _quantiles(columns: list[ColumnProfile]) -> dict[str, dict[float, ColumnProfile]]:
    """Columns such as q10, q50 and q90, by their prefix. They must lie on both sides of the median."""
    groups: dict[str, dict[float, ColumnProfile]] = defaultdict(dict)
    for column in columns:
        if match := _QUANTILE.fullmatch(column.name):
            groups[match[1]][float(match[3]) if match[3] else int(match[2]) / 100] = column
    return {name: group for name, group in groups.items() if 0 < min(group) < 0.5 < max(group)}


Ends = dict[float | None, tuple[ColumnProfile, ColumnProfile]]  # by level, where the names give one


def _ends(point: ColumnProfile, found: FoundColumns, *, is_alone: bool) -> Ends:
    own = set(words_of(point.name))
    sides: dict[str, dict[float | None, ColumnProfile]] = {"lower": {}, "upper": {}}
    for side, by_level in sides.items():
        for column in found.saying(side):
            words = set(words_of(column.name))
            rest = [word for word in words - own if not says(word, side) and word != "bound"]
            digits = [int(word) for word in rest if word.isdigit()]
            names_another = stem_of(" ".join(word for word in rest if not word.isdigit()))
            if column.is_number and (own <= words or is_alone) and not names_another:
                by_level[digits[0] / 100 if len(digits) == 1 and 50 <= digits[0] < 100 else None] = column
    pairs = {
        level: (lower, sides["upper"][level]) for level, lower in sides["lower"].items() if level in sides["upper"]
    }
    return {level: pair for level, pair in pairs.items() if np.mean(pair[0].numbers <= point.numbers) > 0.5}


def _model(point: ColumnProfile, ends: Ends, quantiles: dict[float, ColumnProfile]) -> Model:
    if len(ends) == 1 and not quantiles:
        ((level, (lower, upper)),) = ends.items()
        return {"prediction": point.name, "lower": lower.name, "upper": upper.name} | (
            {"level": level} if level else {}
        )
    for level, (lower, upper) in ends.items():
        if level:
            quantiles = quantiles | {rounded_share((1 - level) / 2): lower, rounded_share((1 + level) / 2): upper}
    named = {share: column.name for share, column in sorted(quantiles.items())}
    return {"prediction": point.name, "quantiles": named} if named else point.name


def with_exposure(plan: Plan, target: ColumnProfile, found: FoundColumns) -> Plan:
    exposure = next((column for column in found.saying("exposure") if column.is_number and column.low >= 0), None)
    if not (exposure and plan.models):
        return plan
    plan = replace(plan, used=[*plan.used, exposure])
    totals = target.numbers * exposure.numbers
    if target.is_fractional and (target.says("rate") or np.allclose(totals, totals.round(), atol=1e-3)):
        return replace(plan, keys=[Guess("weight", exposure.name, "the target is a rate over this exposure")])
    derived = {
        column.name: f"{sql_name(column.name)} / {sql_name(exposure.name)}"
        for column in found.predictions
        if column.is_number and _is_total(column, exposure, found)
    }
    return replace(plan, keys=[Guess("exposure", exposure.name, "the target is a total over it")], columns=derived)


def _is_total(prediction: ColumnProfile, exposure: ColumnProfile, found: FoundColumns) -> bool:
    """A total rises in step with the exposure, and a rate does not. The target is not asked: a model may be off."""
    if found.choices.predicts:
        return found.choices.predicts == "total"
    if prediction.says("rate") or exposure.low == exposure.high == 1:
        return False
    with np.errstate(all="ignore"):
        sizes, predicted = both_finite(np.log(exposure.numbers), np.log(prediction.numbers))
    if len(sizes) > 2 and sizes.std() > 0:
        ratio = predicted.std() / sizes.std()
        slope = correlation(sizes, predicted) * ratio
        noise = 2 * ratio / math.sqrt(len(sizes))
        if abs(slope - 0.5) > max(noise, 0.2):
            return bool(slope > 0.5)
    if prediction.says("total"):
        return True
    raise ConfigError(
        f"It is not clear whether {prediction.name!r} is a rate for one unit of {exposure.name!r}, or a total over it. "
        "Say --predicts rate or --predicts total."
    )
