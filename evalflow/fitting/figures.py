"""The tables and charts of one OLS, logistic, Poisson or multilevel fit."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from evalflow.fitting.fits import RESIDUAL, GlmFit, LogisticFit, MultilevelFit, PoissonFit, RegressionFit
from evalflow.fitting.values import Lookup
from evalflow.result.figures import Chart, Estimate, Figure, Forest, Rule, Table, Trace

MOST_PLOTTED_TERMS = 40
_QUANTILES = 150
_BINS = 20
_RATIOS: dict[type, str] = {LogisticFit: "odds_ratio", PoissonFit: "rate_ratio"}


def regression_figures(model: str, fit: RegressionFit, values: Lookup) -> list[Figure]:
    figures = list(_figures(model, fit, values))
    for figure in figures:
        figure.section = f"Fit of {model}"
    return figures


def limits(confidence: float) -> list[str]:
    """The headings of an interval's two columns."""
    return [f"{100 * (1 - confidence) / 2:.3g}%", f"{100 * (1 + confidence) / 2:.4g}%"]


def _figures(model: str, fit: RegressionFit, values: Lookup) -> Iterator[Figure]:
    yield _coefficient_table(fit, values)
    if isinstance(fit, MultilevelFit):
        yield _variance_table(fit)
    if len(fit.terms) > 1:
        yield _coefficient_plot(model, fit, values)
    residuals = fit.target - fit.fitted
    if len(fit.terms) > 1:
        yield _binned_residuals(model, fit, residuals)
    if not isinstance(fit, GlmFit) and np.isfinite(fit.log_likelihood):
        yield _normal_plot(model, fit, residuals)


def _coefficient_table(fit: RegressionFit, values: Lookup) -> Table:
    statistic, ratio = "z" if np.isinf(fit.df).all() else "t", _RATIOS.get(type(fit))
    rest = {"Std. error": "std_error", statistic: "statistic", "p": "p_value", "VIF": "vif"}
    if ratio:
        rest[ratio.replace("_", " ").capitalize()] = ratio
    return Table(
        title="Coefficients",
        caption=f"From the fit to {fit.rows:,} rows. A level is measured against its column's first level.",
        columns=["Term", "Coefficient", *limits(fit.confidence), *rest],
        rows=[
            [term, *values.with_interval("coefficient", term), *(values.number(name, term) for name in rest.values())]
            for term in fit.terms
        ],
    )


def _variance_table(fit: MultilevelFit) -> Table:
    spread = np.sqrt(np.diag(fit.random_covariance))
    correlation, earlier = fit.random_covariance / np.outer(spread, spread), fit.random_terms[:-1]
    rows: list[list[str | int | float | None]] = [
        [term, spread[at] ** 2, spread[at], *correlation[at, :at], *[None] * (len(earlier) - at)]
        for at, term in enumerate(fit.random_terms)
    ]
    rows.append([RESIDUAL, fit.residual_variance, fit.residual_variance**0.5, *[None] * len(earlier)])
    return Table(
        title="Variance components",
        caption=f"How much each effect varies between the {fit.groups:,} groups, and the rows within a group.",
        columns=["Component", "Variance", "Std. deviation", *(f"Correlation with {term}" for term in earlier)],
        rows=rows,
    )


def _coefficient_plot(model: str, fit: RegressionFit, values: Lookup) -> Forest:
    terms = fit.terms[1:]
    strongest = set(sorted(terms, key=lambda term: -abs(values.number("statistic", term) or 0))[:MOST_PLOTTED_TERMS])
    shown = [(term, values("coefficient", term)) for term in terms if term in strongest]
    return Forest(
        title="Coefficient plot",
        caption="Each coefficient in its own term's units, with its confidence interval; the intercept is left out."
        + (f" These are the {len(shown)} clearest of {len(terms):,}." if len(shown) < len(terms) else ""),
        x_label="Coefficient",
        estimates=[Estimate(label=term, model=model, value=it.value, low=it.low, high=it.high) for term, it in shown],
    )


def _binned_residuals(model: str, fit: RegressionFit, residuals: np.ndarray) -> Chart:
    count = int(np.clip(np.sqrt(fit.rows), 1, _BINS))
    edges = np.quantile(fit.fitted, np.linspace(0, 1, count + 1)[1:-1])
    bins, weight = np.searchsorted(edges, fit.fitted), np.ones(fit.rows) if fit.weight is None else fit.weight
    total = np.bincount(bins, weight)
    share, held = weight / total[bins], total > 0
    mean = np.bincount(bins, share * residuals)
    reach = 2 * np.sqrt(np.bincount(bins, np.square(share * (residuals - mean[bins]))))
    trace = Trace(
        name=model,
        model=model,
        mark="points",
        x=np.bincount(bins, share * fit.fitted)[held].tolist(),
        y=mean[held].tolist(),
        low=(mean - reach)[held].tolist(),
        high=(mean + reach)[held].tolist(),
    )
    return Chart(
        title="Residuals against fitted values",
        caption="Means of bins of about equal size, ± 2 standard errors. A curve says that a term is missing.",
        x_label="Fitted value",
        y_label="Observed − fitted",
        traces=[trace],
        rules=[Rule(value=0.0)],
    )


def _normal_plot(model: str, fit: RegressionFit, residuals: np.ndarray) -> Chart:
    edge = special.ndtri(1 - 0.5 / fit.rows)
    evenly_spaced = special.ndtr(np.linspace(-edge, edge, _QUANTILES))
    ranks = np.unique((evenly_spaced * fit.rows).astype(np.intp)) if fit.rows > _QUANTILES else np.arange(fit.rows)
    shares = (ranks + 0.5) / fit.rows
    scaled = residuals / np.sqrt(np.average(np.square(residuals), weights=fit.weight))
    found = np.quantile(scaled, shares, weights=fit.weight, method="inverted_cdf")
    return Chart(
        title="Normal quantiles of the residuals",
        caption="Normal residuals lie on the line. Ends that bend away are heavy tails or skew.",
        x_label="Normal quantile",
        y_label="Residual, in standard deviations",
        traces=[
            Trace(name="normal", mark="reference", x=[-edge, edge], y=[-edge, edge]),
            Trace(name=model, model=model, mark="points", x=special.ndtri(shares).tolist(), y=found.tolist()),
        ],
    )
