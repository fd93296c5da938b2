"""The charts and findings of a regression. A residual is actual − predicted."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from evalflow.core.wording import number, percent
from evalflow.engine.replicates import FULL
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array
from evalflow.result.figures import Chart, Figure, Rule, Trace
from evalflow.result.records import Finding
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.charts import binning
from evalflow.tasks.charts.binned_sums import BinnedSums
from evalflow.tasks.charts.binning import FEWEST_ROWS, Histogram, positions, rounded
from evalflow.tasks.charts.drawing import diagonal
from evalflow.tasks.diagnosis import Diagnosis, Spec, WholeDataset
from evalflow.tasks.regression.defaults import is_pricing
from evalflow.tasks.regression.metrics import mean_absolute_error, mean_square_error

_NORMAL_QUANTILES = np.arange(-16, 17) / 4  # the points of the Q-Q plot, out to 4 standard deviations
_GROUPS = 30  # at most, along the axis of predictions
_ROUNDING = 1e-9  # relative, of a sum over many rows
_LOPSIDED = 2  # rmse / mae, which is 1.25 for normal errors
_FEW = 0.02  # of the rows make half the squared error; for normal errors it takes 12%


class _Residuals:
    """Nothing may be read before the summary's `wait()`."""

    def __init__(self, data: Summary, low: float, high: float) -> None:
        # Bins are relative to the size of a number, so predictions far from zero are first brought near it.
        nearest = min(low, high, key=abs)
        self._origin = float(nearest) if high - low < abs(nearest) else 0.0
        predicted = data.prediction - self._origin if self._origin else data.prediction
        # Metrics compute the error anyway, so that is what is summed. A residual is its negative.
        self._by_prediction = BinnedSums.by(data, predicted, data.error, np.square(data.error))
        self._by_error = BinnedSums.by(data, data.error)

    @cached_property
    def groups(self) -> tuple[Array, Array, Array]:
        """For groups of rows with similar predictions: the mean prediction, and the residuals' mean and deviation."""
        middles, weight, squared_weight, (errors, squares) = self._by_prediction.ascending()
        totals = weight * middles, -errors, squares
        _, predicted, mean, square = binning.grouped(weight, squared_weight, *totals, most=_GROUPS)
        return predicted + self._origin, mean, np.sqrt(np.maximum(square - mean**2, 0))

    @cached_property
    def histogram(self) -> Histogram:
        return self._by_error.histogram().negated()

    @property
    def middles(self) -> Array:
        return np.asarray((self.histogram.low + self.histogram.high) / 2)

    @property
    def rows(self) -> float:
        return self._by_error.effective_rows

    @property
    def can_be_drawn(self) -> bool:
        """Not with numbers beyond a float32."""
        return bool(np.isfinite(self.middles).all() and np.isfinite(self.groups).all())


def of_point_predictions(whole: WholeDataset[Spec]) -> WholeDataset[Spec]:
    """Without the models that give only quantiles, and no median."""
    models = [model for model, data in whole.plain.items() if "prediction" in data.roles.terms]
    plain = {model: whole.plain[model] for model in models}
    return replace(whole, plain=plain, shared={model: whole.shared[model] for model in models})


def diagnose(whole: WholeDataset[EvaluationSpec], *, expects_normal: bool = True) -> Diagnosis:
    """Only residuals that are meant to be normal get charts of their distribution."""
    whole = of_point_predictions(whole)
    if not whole.plain:
        return Diagnosis()
    ranges = whole.rows.ranges
    residuals = {str(model): _Residuals(data, *ranges[data.prediction.key]) for model, data in whole.plain.items()}
    errors = {
        str(model): (mean_square_error(data)[FULL, 0], mean_absolute_error(data)[FULL, 0])
        for model, data in whole.shared.items()
    }
    data = next(iter(whole.shared.values()))
    variance = data.variance(data.target)[FULL, 0]
    data.wait()

    findings: list[Finding] = []
    for model, (squared, absolute) in errors.items():
        findings += _on_the_mean(model, squared, variance)
        if not is_pricing(whole.spec):  # large claims are no outliers, and mae would favour a price of 0
            findings += _on_outliers(model, residuals[model], math.sqrt(squared), absolute)
    drawn = {model: each for model, each in residuals.items() if each.can_be_drawn}
    figures: list[Figure] = [*_against_predictions(drawn)] if drawn else []
    if drawn and expects_normal:
        figures += [_histogram(drawn), _quantiles(drawn)]
    return Diagnosis(figures, findings)


def _against_predictions(residuals: dict[str, _Residuals]) -> Iterator[Chart]:
    actual = []
    residual = []
    for model, each in residuals.items():
        predicted, mean, deviation = each.groups
        x = positions(predicted)
        low = rounded(mean - deviation)
        high = rounded(mean + deviation)
        actual.append(Trace(name=model, model=model, mark="points", x=x, y=rounded(predicted + mean)))
        residual.append(Trace(name=model, model=model, x=x, y=rounded(mean), low=low, high=high))
    yield Chart(
        title="Predicted against actual",
        caption="Each point is the mean of a group of rows with similar predictions.",
        x_label="predicted",
        y_label="actual",
        traces=[*diagonal("perfect", actual), *actual],
    )
    yield Chart(
        title="Residuals against predicted",
        caption="The mean, and one standard deviation either side. A curve shows bias; a widening band, uneven errors.",
        x_label="predicted",
        y_label="actual − predicted",
        traces=residual,
        rules=[Rule(value=0)],
    )


def _histogram(residuals: dict[str, _Residuals]) -> Chart:
    middles = binning.round_grid([each.histogram for each in residuals.values()], binning.HISTOGRAM_TAIL)
    shares = {model: binning.bars(each.histogram, middles) for model, each in residuals.items()}
    beyond = max(1 - each.sum() for each in shares.values())
    caption = "Narrow and centred on zero is best."
    if beyond > _ROUNDING:
        caption += f" Up to {percent(beyond)} of rows lie beyond."
    return Chart(
        title="Residual histogram",
        caption=caption,
        x_label="actual − predicted",
        y_label="share of rows",
        traces=[
            Trace(name=model, model=model, mark="steps", x=positions(middles), y=rounded(each))
            for model, each in shares.items()
        ],
    )


def _quantiles(residuals: dict[str, _Residuals]) -> Chart:
    shares = np.array([math.erfc(-z / math.sqrt(2)) / 2 for z in _NORMAL_QUANTILES])
    traces = []
    for model, each in residuals.items():
        mean = np.average(each.middles, weights=each.histogram.weight)
        deviation = np.sqrt(np.average((each.middles - mean) ** 2, weights=each.histogram.weight))
        shown = (np.minimum(shares, 1 - shares) * each.rows >= FEWEST_ROWS / 2) & (len(each.middles) > 1)
        y = rounded((each.histogram.quantiles(shares[shown]) - mean) / deviation)
        traces.append(Trace(name=model, model=model, mark="points", x=_NORMAL_QUANTILES[shown].tolist(), y=y))
    return Chart(
        title="Q-Q plot of the residuals",
        caption="Normal residuals follow the line. Ends that bend away from the middle are heavy tails.",
        x_label="normal quantile",
        y_label="standardized residual",
        traces=[*diagonal("normal", traces), *traces],
    )


def _on_the_mean(model: str, squared_error: float, variance: float) -> Iterator[Finding]:
    if 0 < variance <= squared_error * (1 + _ROUNDING):
        message = (
            f"{model} is no better than always predicting the mean: its RMSE is {number(math.sqrt(squared_error))}, "
            f"and the mean's is {number(math.sqrt(variance))}."
        )
        yield Finding("no_better_than_the_mean", message, model)


def _on_outliers(model: str, residuals: _Residuals, root_mean_square: float, absolute: float) -> Iterator[Finding]:
    if not root_mean_square >= _LOPSIDED * absolute > 0:
        return
    # The share of rows, worst first, that makes half of the squared error.
    order = np.argsort(-abs(residuals.middles))
    weight = residuals.histogram.weight[order] / residuals.histogram.weight.sum()
    squares = np.cumsum(np.append(0, weight * residuals.middles[order] ** 2))
    share = np.interp(squares[-1] / 2, squares, np.cumsum(np.append(0, weight)))
    if share <= max(_FEW, 1 / residuals.rows):
        worst = percent(max(math.ceil(share * 1000) / 1000, 1 / residuals.rows))
        message = (
            f"The RMSE of {model}, {number(root_mean_square)}, is driven by a few outliers: the worst {worst} of rows "
            f"make at least half of its squared error. Its MAE, {number(absolute)}, tells another story."
        )
        yield Finding("outliers_drive_rmse", message, model)
