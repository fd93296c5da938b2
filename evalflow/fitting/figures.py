"""The coefficient table and plot of one OLS, logistic, Poisson or multilevel fit."""

from collections.abc import Iterator

import numpy as np

from evalflow.fitting.fits import INTERCEPT, RESIDUAL, LogisticFit, MultilevelFit, PoissonFit, RegressionFit
from evalflow.fitting.values import MOST_LISTED, FitValues
from evalflow.result.figures import Figure, Forest, ForestRow, Table

MOST_PLOTTED_TERMS = 40  # about a screen
_RATIOS: dict[type, str] = {LogisticFit: "odds_ratio", PoissonFit: "rate_ratio"}


def regression_figures(model: str, fit: RegressionFit, values: FitValues, listed: list[str]) -> list[Figure]:
    """Of the terms that are not `listed`, only the clearest are shown."""
    figures = list(_figures(model, fit, values, listed))
    for figure in figures:
        figure.section = f"Fit of {model}"
    return figures


def interval_headings(confidence: float) -> list[str]:
    """The headings of an interval's two columns."""
    return [f"{100 * (1 - confidence) / 2:.3g}%", f"{100 * (1 + confidence) / 2:.4g}%"]


def _figures(model: str, fit: RegressionFit, values: FitValues, listed: list[str]) -> Iterator[Figure]:
    clearest_first = sorted(fit.terms[1:], key=lambda term: -abs(values.number("statistic", term) or 0))
    always = set(listed)
    others = [term for term in clearest_first if term not in always]
    yield _coefficient_table(fit, values, {*listed, *others[:MOST_PLOTTED_TERMS]})
    if isinstance(fit, MultilevelFit):
        yield _variance_table(fit)
    if len(fit.terms) > 1:
        yield _coefficient_plot(model, fit, values, set(clearest_first[:MOST_PLOTTED_TERMS]))


def _coefficient_table(fit: RegressionFit, values: FitValues, shown: set[str]) -> Table:
    terms = [term for term in fit.terms if term in shown]

    def column(name: str) -> list[float | None]:
        return [None if (name, term) == ("vif", INTERCEPT) else values.number(name, term) for term in terms]

    statistic = "z" if np.isinf(fit.df).all() else "t"
    caption = f"From the fit to {fit.rows:,} rows. A level is measured against its column's first level."
    if isinstance(fit, MultilevelFit) and fit.widened:
        # Here fit.std_error and fit.statistic are the model's own, and would contradict the p beside them.
        estimates = [values("coefficient", term) for term in terms]
        by_heading = {
            "robust error": [each.std_error for each in estimates],
            statistic: [
                each.value / each.std_error if each.value is not None and each.std_error else None for each in estimates
            ],
            "p": column("p_value"),
            "model's error": column("std_error"),
        }
        caption += f" The interval, {statistic} and p use the robust standard error; the model's own is for comparison."
    else:
        by_heading = {"std. error": column("std_error"), statistic: column("statistic"), "p": column("p_value")}
    by_heading["VIF"] = column("vif")
    if ratio := _RATIOS.get(type(fit)):
        by_heading[ratio.replace("_", " ")] = column(ratio)
    if hidden := len(fit.terms) - len(shown):
        caption += (
            f" Of the features with over {MOST_LISTED} terms, these are the {MOST_PLOTTED_TERMS} clearest terms; "
            f"{hidden:,} more are left out."
        )
    return Table(
        title="Coefficients",
        caption=caption,
        columns=["term", "coefficient", *interval_headings(fit.confidence), *by_heading],
        rows=[
            [term, *values.with_interval("coefficient", term), *(cells[at] for cells in by_heading.values())]
            for at, term in enumerate(terms)
        ],
    )


def _variance_table(fit: MultilevelFit) -> Table:
    spread = np.sqrt(np.diag(fit.random_covariance))
    correlation = fit.random_covariance / np.outer(spread, spread)
    earlier = fit.random_terms[:-1]  # the columns of the correlations' lower triangle
    rows: list[list[str | int | float | None]] = [
        [term, spread[at] ** 2, spread[at], *correlation[at, :at], *[None] * (len(earlier) - at)]
        for at, term in enumerate(fit.random_terms)
    ]
    rows.append([RESIDUAL, fit.residual_variance, fit.residual_variance**0.5, *[None] * len(earlier)])
    return Table(
        title="Variance components",
        caption=f"How much each effect varies between the {fit.groups:,} groups, and the rows within a group.",
        columns=["component", "variance", "std. deviation", *(f"correlation with {term}" for term in earlier)],
        rows=rows,
    )


def _coefficient_plot(model: str, fit: RegressionFit, values: FitValues, clearest: set[str]) -> Forest:
    terms = fit.terms[1:]
    shown = [(term, values("coefficient", term)) for term in terms if term in clearest]
    caption = "Each coefficient in its own term's units, with its confidence interval; the intercept is left out."
    if len(shown) < len(terms):
        caption += f" These are the {len(shown)} clearest of {len(terms):,}."
    return Forest(
        title="Coefficient plot",
        caption=caption,
        x_label="coefficient",
        estimates=[ForestRow(label=term, model=model, value=it.value, low=it.low, high=it.high) for term, it in shown],
    )
