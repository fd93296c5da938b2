"""The charts and findings of prices: how models order the risks, where they disagree, and whether they balance."""

from collections.abc import Iterator

import numpy as np

from evalflow.core.wording import number, percent
from evalflow.engine.replicates import FULL, LEFT_OUT
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Value
from evalflow.metrics.balance import observed_over_expected
from evalflow.result.figures import Chart, Figure, Trace
from evalflow.result.records import Finding
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.charts import binning
from evalflow.tasks.charts.binned_sums import BinnedSums
from evalflow.tasks.charts.binning import FEWEST_ROWS, positions, rounded
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset
from evalflow.tasks.regression.diagnostics import of_point_predictions

_CURVE_POINTS = 50  # at most
_LIFT_GROUPS = 10  # deciles, as is usual
_MOST_DOUBLE_LIFTS = 4  # each candidate takes a chart of its own
_NOTABLE_IMBALANCE = 0.05  # of the expected total: about an insurer's margin
_CLEAR = 3  # standard errors; more than usual, as claims have a long tail
_TOTALS_FIT_BETTER = 3  # times nearer the observed total, for predictions to look like totals


def diagnose(whole: WholeDataset[EvaluationSpec]) -> Diagnosis:
    whole = of_point_predictions(whole)
    if not whole.plain:
        return Diagnosis()
    data = whole.any_model
    lowest, highest = whole.rows.ranges[data.target.key]
    curves: dict[str | None, BinnedSums] = {}
    if lowest >= 0 and highest > lowest:  # or shares of the total mean nothing
        curves = {model: BinnedSums.by(each, each.prediction, each.target) for model, each in whole.plain.items()}
        curves[None] = BinnedSums.by(data, data.target, data.target)
    lifts = _double_lifts(whole)
    ratios = {str(model): observed_over_expected(each) for model, each in whole.shared.items()}
    as_totals = {str(model): _ratio_if_totals(each) for model, each in whole.plain.items()}
    data.wait()

    figures: list[Figure] = [*_lorenz_chart(whole, curves)]
    figures += [chart for model, binned in lifts.items() for chart in _double_lift_chart(whole, model, binned)]
    findings = [each for model in ratios for each in _on_balance(whole, model, ratios[model], as_totals[model])]
    findings += [each for model, binned in curves.items() if model for each in _on_order(model, binned)]
    return Diagnosis(figures, findings)


def _weight_name(whole: WholeDataset[EvaluationSpec]) -> str:
    return "exposure" if whole.spec.exposure else "rows"


def _lorenz_curve(binned: BinnedSums) -> tuple[Array, Array]:
    """The cumulative shares of the weight and of the target, at the end of each bin. Between those it is straight."""
    _, weight, _, (total,) = binned.ascending()
    return np.append(0, np.cumsum(weight)) / weight.sum(), np.append(0, np.cumsum(total)) / total.sum()


def _lorenz_chart(whole: WholeDataset[EvaluationSpec], curves: dict[str | None, BinnedSums]) -> Iterator[Chart]:
    if not curves:
        return
    rows = curves[None].effective_rows
    if (steps := min(int(rows // FEWEST_ROWS), _CURVE_POINTS)) < 2:
        return
    x = np.linspace(0, 1, steps + 1)
    traces = [Trace(name="random order", mark="reference", x=[0.0, 1.0], y=[0.0, 1.0])]
    for model, binned in curves.items():
        y = rounded(np.interp(x, *_lorenz_curve(binned)))
        traces.append(Trace(name=model or "perfect order", model=model, x=positions(x), y=y))
    yield Chart(
        title="Lorenz curves",
        caption="The further a curve lies below the diagonal, the better its model tells low risks from high ones. "
        "gini is that area, as a share of the perfect order's.",
        x_label=f"share of {_weight_name(whole)}, from the lowest prediction",
        y_label="share of the target",
        traces=traces,
    )


def _double_lifts(whole: WholeDataset[EvaluationSpec]) -> dict[str, BinnedSums]:
    """For each candidate, by its ratio to the baseline. Both must predict more than 0."""
    positive = {model: data for model, data in whole.plain.items() if whole.rows.ranges[data.prediction.key][0] > 0}
    if (baseline := positive.pop(whole.spec.baseline, None)) is None:
        return {}
    lifts = {}
    for model, data in list(positive.items())[:_MOST_DOUBLE_LIFTS]:
        log_ratio = np.log(data.prediction) - np.log(baseline.prediction)  # its bins are finest where the two agree
        lifts[str(model)] = BinnedSums.by(data, log_ratio, data.target, baseline.prediction, data.prediction)
    return lifts


def _double_lift_chart(whole: WholeDataset[EvaluationSpec], model: str, binned: BinnedSums) -> Iterator[Chart]:
    log_ratio, weight, squared, totals = binned.ascending()
    _, mean_log_ratio, *means = binning.grouped(weight, squared, weight * log_ratio, *totals, most=_LIFT_GROUPS)
    if len(mean_log_ratio) < 2:
        return
    baseline = whole.spec.baseline
    x = [str(group + 1) for group in range(len(mean_log_ratio))]
    notes = [f"{model} / {baseline} is about {number(ratio)}" for ratio in np.exp(mean_log_ratio)]
    traces = [
        Trace(name=name or "observed", model=name, mark="line" if name else "bars", x=x, y=rounded(mean), notes=notes)
        for name, mean in zip((None, baseline, model), means, strict=True)
    ]
    yield Chart(
        title=f"Double lift: {model} against {baseline}",
        caption=f"Groups of about equal {_weight_name(whole)}, ordered by the ratio of the two predictions. The models "
        "disagree most at the ends, and the better one follows the bars there.",
        x_label=f"group, from the lowest {model} / {baseline}",
        y_label="mean rate" if whole.spec.exposure else "mean",
        x_scale="category",
        traces=traces,
    )


def _ratio_if_totals(data: Summary) -> float:
    """Observed over expected, if each prediction already held its row's exposure."""
    if "exposure" not in data.roles.terms:
        return np.nan
    return float((data.mean(data.target) / data.mean(data.prediction / data.roles["exposure"]))[FULL, 0])


def _on_balance(
    whole: WholeDataset[EvaluationSpec], model: str, replicates: Value, as_totals: float
) -> Iterator[Finding]:
    ratio = replicates[FULL, 0]
    standard_error = np.sqrt(np.square(replicates[LEFT_OUT, 0] - ratio).sum())
    if not (ratio > 0 and abs(ratio - 1) > _NOTABLE_IMBALANCE):
        return
    log_ratio = abs(np.log(ratio))
    if not 0 < _CLEAR * standard_error / ratio < log_ratio:
        return
    if _TOTALS_FIT_BETTER * abs(np.log(as_totals)) < log_ratio:
        message = (
            f"The predictions of {model} look like totals, not rates: observed over expected is {number(ratio)}, and "
            f"would be {number(as_totals)} if they were. If so, divide them by {whole.spec.exposure!r} under `columns`."
        )
        yield Finding("predictions_like_totals", message, model, prominent=True)
        return
    side = "above" if ratio > 1 else "below"
    message = f"In all, the target is {percent(abs(ratio - 1))} {side} what {model} expects, which is beyond chance."
    yield Finding("off_balance", message, model)


def _on_order(model: str, binned: BinnedSums) -> Iterator[Finding]:
    weight_share, target_share = _lorenz_curve(binned)
    is_flat_rate = len(weight_share) == 2
    if not is_flat_rate and np.trapezoid(target_share, weight_share) >= 0.5:
        message = f"{model} orders the rows no better than chance: its Lorenz curve does not lie below the diagonal."
        yield Finding("no_lift", message, model)
