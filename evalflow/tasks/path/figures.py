"""The diagram and the tables of one path model."""

import heapq
import itertools

import numpy as np

from evalflow.errors import counted
from evalflow.fitting.figures import interval_headings
from evalflow.fitting.fits import PathFit, two_sided_p
from evalflow.fitting.values import MOST_LISTED, FitValues
from evalflow.result.figures import Arrow, Diagram, Figure, Table
from evalflow.result.records import Comparison
from evalflow.tasks.path.structure import Pair, Structure
from evalflow.tasks.path.tracing import tracer

MOST_CHAINS = 20  # for each pair of variables
# Of a model with too many pairs to list, the tables show so many.
_PAIRS_SHOWN = 100
_PAIRS_TRACED = 10


def path_figures(model: str, structure: Structure, fit: PathFit, values: FitValues) -> list[Figure]:
    tables = [
        _paths(structure, fit, values),
        _effects(structure, fit, values),
        _explained(structure, values),
        _correlations(fit),
        _chains(structure, fit),
    ]
    figures: list[Figure] = [_diagram(structure, fit, values), *(table for table in tables if table.rows)]
    for figure in figures:
        figure.section = f"Fit of {model}"
    return figures


def likelihood_ratio_table(tests: list[Comparison], df: dict[str, int]) -> Table:
    return Table(
        title="Likelihood-ratio tests",
        section="Nested models",
        caption="A small p says that the fuller model's further paths are needed.",
        columns=["restricted", "fuller", "chi-square", "df", "p"],
        rows=[
            [
                *sorted((test.model, test.baseline), key=lambda name: -df[name]),
                abs(test.value or 0.0),
                abs(df[test.model] - df[test.baseline]),
                test.p_value,
            ]
            for test in tests
        ],
    )


def _diagram(structure: Structure, fit: PathFit, values: FitValues) -> Diagram:
    arrows = [
        Arrow(
            source=pair[0],
            target=pair[1],
            value=values.number("standardized", *pair),
            p_value=values.number("p_value", *pair),
        )
        for pair in structure.named(structure.arrows)
    ]
    for one, other in structure.named(structure.two_headed):
        covariance = fit.read("error_covariance", one, other)
        correlation = fit.read("error_correlation", one, other)
        p_value = None
        if covariance.std_error:
            p_value = two_sided_p(covariance.value / covariance.std_error, covariance.df or np.inf)
        arrows.append(
            Arrow(source=one, target=other, value=_shown(correlation.value), p_value=p_value, two_headed=True)
        )
    return Diagram(
        title="Path diagram",
        caption="Standardized coefficients. Two-headed arrows are correlations. A dashed arrow has p above 0.05. "
        "An error term's number is its path, √(1 − R²).",
        variables=structure.variables,
        arrows=arrows,
        errors={name: fit.read("standardized_error", name, name).value ** 0.5 for name in structure.outcomes},
    )


def _paths(structure: Structure, fit: PathFit, values: FitValues) -> Table:
    statistic = "t" if fit.has_robust_effects else "z"
    by_heading = {"std. error": "std_error", statistic: "statistic", "p": "p_value", "standardized": "standardized"}
    return Table(
        title="Path coefficients",
        caption=f"Maximum likelihood estimates from {fit.rows:,} rows.",
        columns=["path", "coefficient", *interval_headings(fit.confidence), *by_heading],
        rows=[
            [
                " → ".join(pair),
                *values.with_interval("coefficient", *pair),
                *(values.number(name, *pair) for name in by_heading.values()),
            ]
            for pair in structure.named(structure.arrows)
        ],
    )


def _effects(structure: Structure, fit: PathFit, values: FitValues) -> Table:
    pairs = structure.reachable()
    caption = "In the variables' own units. The interval is that of the indirect effect."
    if len(pairs) > MOST_LISTED:
        caption += f" These are the {_PAIRS_SHOWN} largest standardized totals of {len(pairs):,}."
        pairs = _largest(pairs, fit.estimates["standardized_total"], _PAIRS_SHOWN)
    return Table(
        title="Direct, indirect and total effects",
        caption=caption,
        columns=["effect", "direct", "indirect", *interval_headings(fit.confidence), "total", "standardized total"],
        rows=[
            [
                " → ".join(pair),
                values.number("direct_effect", *pair),
                *values.with_interval("indirect_effect", *pair),
                values.number("total_effect", *pair),
                values.number("standardized_total_effect", *pair),
            ]
            for pair in structure.named(pairs)
        ],
    )


def _explained(structure: Structure, values: FitValues) -> Table:
    return Table(
        title="Explained variance",
        columns=["variable", "R²", "residual variance"],
        rows=[
            [name, values.number("r2", name), values.number("residual_variance", name)] for name in structure.outcomes
        ],
    )


def _largest(pairs: list[Pair], values: np.ndarray, count: int) -> list[Pair]:
    return heapq.nlargest(count, pairs, key=lambda pair: abs(values[pair]))


def _worst_fitted(fit: PathFit, count: int) -> tuple[list[Pair], str]:
    """Every pair of variables, unless they are too many; and what the caption must say about that."""
    pairs = list(itertools.combinations(range(len(fit.variables)), 2))
    if 2 * len(pairs) <= MOST_LISTED:  # the results hold each in both orders
        return pairs, ""
    remark = f" Of {len(pairs):,} pairs, these {count} have the largest difference between observed and implied."
    return _largest(pairs, fit.observed - fit.estimates["correlation"], count), remark


def _correlations(fit: PathFit) -> Table:
    implied = fit.estimates["correlation"]
    pairs, remark = _worst_fitted(fit, _PAIRS_SHOWN)
    names = fit.variables
    return Table(
        title="Observed and implied correlations",
        caption=f"A large difference points to a missing path.{remark}",
        columns=["between", "and", "observed", "implied", "difference"],
        rows=[
            [names[i], names[j], *map(_shown, (fit.observed[i, j], implied[i, j], fit.observed[i, j] - implied[i, j]))]
            for i, j in pairs
        ],
    )


def _chains(structure: Structure, fit: PathFit) -> Table:
    between = tracer(structure, fit, MOST_CHAINS)
    pairs, remark = _worst_fitted(fit, _PAIRS_TRACED)
    rows: list[list[str | int | float | None]] = []
    for i, j in pairs:
        pair = f"{fit.variables[i]}, {fit.variables[j]}"
        strongest, number, total = between(i, j)
        rows += [[pair, " ".join(chain.steps), _shown(chain.product), None] for chain in strongest]
        if number > len(strongest):
            rest = total - sum(chain.product for chain in strongest)
            rows.append([pair, counted(number - len(strongest), "weaker chain"), _shown(rest), None])
        if number:
            rows[-1][-1] = _shown(total)  # on the pair's last row
    return Table(
        title="Wright's tracing rules",
        caption="Each chain goes back along arrows, over at most one two-headed arrow, then forward. The products of a "
        "pair's chains add up to its implied correlation, which stands beside the last of them. "
        f"A two-headed arrow at an error brings that error's path with it.{remark}",
        columns=["pair", "chain", "product", "implied correlation"],
        rows=rows,
    )


def _shown(correlation: float) -> float:
    """So that an exact zero is not shown as 1e-17."""
    return float(correlation) if abs(correlation) > 1e-9 else 0.0
