"""Whether predicted quantiles are in order, and hold the share of targets that they should."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from evalflow.core.wording import percent
from evalflow.engine.replicates import FULL
from evalflow.engine.roles import Roles
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, apply
from evalflow.errors import counted
from evalflow.result.figures import Chart, Figure, Trace
from evalflow.result.records import Finding
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.charts.binning import FEWEST_ROWS, rounded
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset
from evalflow.tasks.regression.forms import QuantilePrediction
from evalflow.tasks.regression.outputs import quantiles_of, why_quantiles_differ

_NOTABLE_MISS = 0.05  # of the targets; a smaller one seldom changes a decision
_CLEAR = 4  # standard errors; more than usual, as there are many quantiles and the rows may be alike


class _SharesBelow(NamedTuple):
    """By quantile. Where targets equal a quantile, as counts do, a sound share lies between the last two."""

    shares: Array
    below: Array
    at_or_below: Array


def diagnose(whole: WholeDataset[EvaluationSpec]) -> Diagnosis:
    roles = {str(model): data.roles for model, data in whole.plain.items()}
    crossed = {model: _crossed_rows(whole, each) for model, each in roles.items()}
    calibrations = {
        model: _calibration(whole.plain[model])
        for model in roles
        if quantiles_of(roles[model]) and not whole.spec.models[model].is_fitted
    }
    data = whole.any_model
    effective_rows = float(whole.read(data.effective_rows)) if calibrations else 0

    findings = [_on_crossing(whole, model, rows) for model, rows in crossed.items() if rows]
    for model, calibration in calibrations.items():
        findings += _on_calibration(model, calibration, effective_rows)
    has_quantile_form = any(isinstance(form, QuantilePrediction) for form in whole.spec.models.values())
    if has_quantile_form and whole.spec.metrics is None and (reason := why_quantiles_differ(data.roles)):
        findings.append(Finding("quantiles_differ", f"crps and weighted_quantile_loss are left out: {reason}."))
    figures: list[Figure] = [_chart(calibrations)] if calibrations and whole.rows.count >= FEWEST_ROWS else []
    return Diagnosis(figures, findings)


def _crossed_rows(whole: WholeDataset[EvaluationSpec], roles: Roles) -> int:
    rising = list(quantiles_of(roles).values()) or [roles[end] for end in ("lower", "upper") if end in roles.terms]
    return round(whole.count(apply(_are_crossed, *rising))[0]) if len(rising) > 1 else 0


def _are_crossed(*rising: Array) -> Array:
    return np.asarray(np.any([lower > higher for lower, higher in pairwise(rising)], axis=0))


def _calibration(data: Summary) -> _SharesBelow:
    quantiles = quantiles_of(data.roles)
    below = [data.mean(data.target < each)[FULL, 0] for each in quantiles.values()]
    at_or_below = [data.mean(data.target <= each)[FULL, 0] for each in quantiles.values()]
    return _SharesBelow(np.array(list(quantiles)), np.array(below), np.array(at_or_below))


def _chart(calibrations: dict[str, _SharesBelow]) -> Chart:
    traces = [Trace(name="calibrated", mark="reference", x=[0.0, 1.0], y=[0.0, 1.0])]
    caption = "Calibrated quantiles lie on the line. Points that rise less steeply show intervals that are too narrow."
    has_ties = any((each.below < each.at_or_below).any() for each in calibrations.values())
    for model, each in calibrations.items():
        trace = Trace(name=model, model=model, mark="points", x=each.shares.tolist(), y=rounded(each.at_or_below))
        if has_ties:
            trace.low = rounded(each.below)
            trace.high = trace.y
        traces.append(trace)
    return Chart(
        title="Calibration of the quantiles",
        caption=caption + (" Whiskers span the targets that equal the quantile." if has_ties else ""),
        x_label="quantile",
        y_label="share of targets at or below it",
        traces=traces,
    )


def _on_crossing(whole: WholeDataset[EvaluationSpec], model: str, rows: int) -> Finding:
    if not isinstance(whole.spec.models[model], QuantilePrediction):
        message = f"In {counted(rows, 'row')}, `lower` of {model} is above `upper`. Such a row counts as not covered."
        return Finding("crossed_intervals", message, model, prominent=True)
    remedy = (
        "Check that each quantile names its own column" if rows == whole.rows.count else "Sort each row's quantiles"
    )
    message = (
        f"In {counted(rows, 'row')}, the quantiles of {model} are crossed: one is above that of a higher share. They "
        f"are scored as they stand, and a crossed interval covers nothing. {remedy}."
    )
    return Finding("crossed_quantiles", message, model, prominent=True)


def _on_calibration(model: str, calibration: _SharesBelow, rows: float) -> Iterator[Finding]:
    nearest = np.clip(calibration.shares, calibration.below, calibration.at_or_below)
    worst = np.argmax(abs(nearest - calibration.shares))
    share = calibration.shares[worst]
    by_chance = _CLEAR * math.sqrt(share * (1 - share) / rows)
    if abs(nearest[worst] - share) > max(_NOTABLE_MISS, by_chance):
        side = "high" if nearest[worst] > share else "low"
        message = (
            f"The quantile {share:g} of {model} is too {side}: {percent(nearest[worst])} of the targets lie below it, "
            f"where {percent(share)} should."
        )
        yield Finding("miscalibrated_quantiles", message, model)
