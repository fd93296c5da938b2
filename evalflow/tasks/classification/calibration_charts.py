"""Probabilities against how often their event happens, in groups of rows with similar probabilities."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from evalflow.core.wording import percent
from evalflow.engine.terms import Array
from evalflow.result.figures import Chart, Rule, Trace
from evalflow.result.records import Finding
from evalflow.tasks.charts.binning import grouped, positions, rounded
from evalflow.tasks.charts.drawing import diagonal
from evalflow.tasks.classification.class_weights import class_weights

_Z = 1.96  # the charts' intervals are at 95%
# Groups of rows. A finding takes fewer than a chart, so that each has the rows to show a gap.
_CALIBRATION_GROUPS = 20
_RESIDUAL_GROUPS = 30
_FINDING_GROUPS = 10
_CLEAR = 3.09  # standard errors: one chance in a thousand
_MATERIAL = 0.1  # the mean gap, as a share of the rarer outcome's rate


class Outcomes(NamedTuple):
    """Sums for each bin of the probability, ascending."""

    weight: Array
    squared: Array  # of the squared weights
    expected: Array  # of the probabilities
    observed: Array  # of the outcomes
    squared_positive: Array | None = None  # of the positives' squared weights

    def groups(self, most: int) -> list[Array]:
        """Each group's effective rows, mean probability and rate."""
        if self.squared_positive is None:
            return grouped(self.weight, self.squared, self.expected, self.observed, most=most)
        totals = self.expected, self.observed, self.squared, self.squared_positive
        rows, expected, observed, squared, squared_positive = grouped(self.weight, self.squared, *totals, most=most)
        # These are means over each group's weight, which Kish's rows give back. The classes' weights may differ.
        weight = rows * squared
        by_class = np.stack([1 - observed, observed], axis=-1) * weight[:, None]
        squared_by_class = np.stack([squared - squared_positive, squared_positive], axis=-1) * weight[:, None]
        negative_weight, positive_weight = class_weights(by_class, squared_by_class)
        return [weight / (expected * negative_weight + (1 - expected) * positive_weight), expected, observed]


def calibration_chart(outcomes: Mapping[str, Outcomes], x_label: str, y_label: str) -> Chart:
    traces = []
    for model, each in outcomes.items():
        rows, expected, observed = each.groups(_CALIBRATION_GROUPS)
        middle = (observed + _Z**2 / (2 * rows)) / (1 + _Z**2 / rows)  # Wilson's interval (1927)
        reach = _Z * np.sqrt(observed * (1 - observed) / rows + (_Z / (2 * rows)) ** 2) / (1 + _Z**2 / rows)
        low = rounded(middle - reach)
        high = rounded(middle + reach)
        x = positions(expected)
        y = rounded(observed)
        traces.append(Trace(name=model, model=model, mark="points", x=x, y=y, low=low, high=high))
    return Chart(
        title="Calibration",
        caption="Groups of about equal size, with 95% intervals for independent rows. Points below the diagonal are "
        "probabilities that are too high.",
        x_label=x_label,
        y_label=y_label,
        traces=[*diagonal("calibrated", traces), *traces],
    )


def binned_residual_chart(outcomes: Mapping[str, Outcomes]) -> Chart:
    bands: list[Trace] = []
    traces: list[Trace] = []
    for model, each in outcomes.items():
        rows, expected, observed = each.groups(_RESIDUAL_GROUPS)
        x = positions(expected)
        limit = _Z * np.sqrt(expected * (1 - expected) / rows)
        low = rounded(-limit)
        high = rounded(limit)
        bands = [Trace(name="chance", mark="reference", x=x, y=[None] * len(x), low=low, high=high)]
        traces.append(Trace(name=model, model=model, mark="points", x=x, y=rounded(observed - expected)))
    return Chart(
        title="Binned residuals",
        caption=f"If the rows are independent and {traces[-1].name} is calibrated, about 95% of its points lie in the "
        "band, with no pattern.",
        x_label="predicted probability",
        y_label="share positive − probability",
        traces=[*bands, *traces],
        rules=[Rule(value=0)],
    )


def on_calibration(outcomes: Mapping[str, Outcomes], event: str) -> Iterator[Finding]:
    """Only where the gap is both beyond chance and large enough to matter."""
    for model, each in outcomes.items():
        rows, expected, observed = each.groups(_FINDING_GROUPS)
        if not len(rows):
            continue
        gap = observed - expected
        rate = np.average(observed, weights=rows)
        # Half a row of slack keeps one surprise in a group of near-certain rows from counting as proof.
        terms = (rows * gap) ** 2 / (rows * expected * (1 - expected) + 0.5)
        variance = 2 / (9 * len(rows))  # Wilson and Hilferty (1931): the cube root of a chi-square is near normal
        is_clear = (np.cbrt(terms.mean()) - 1 + variance) / np.sqrt(variance) > _CLEAR
        if is_clear and np.average(abs(gap), weights=rows) > _MATERIAL * min(rate, 1 - rate):
            worst = np.argmax(abs(gap) * rows)
            message = (
                f"{model} is miscalibrated: where it gives a probability of {percent(expected[worst])}, "
                f"{percent(observed[worst])} of the rows are {event}."
            )
            yield Finding("miscalibrated", message, model)
