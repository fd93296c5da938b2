"""How often gates pass a coefficient that is truly 0: `python -m benchmarks.uncertainty.coefficients`.

Prints the table of docs/standard-errors.md. In no world does the target depend on the feature `x`, on average.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import click
import numpy as np
from scipy import signal, special, stats

from benchmarks.tables import print_table
from evalflow.fitting import metrics as regression_values
from evalflow.fitting.design import Design
from evalflow.fitting.fits import Undefined
from evalflow.fitting.forms import MultilevelModel, RegressionModel
from evalflow.fitting.glm import Logistic, Poisson
from evalflow.fitting.multilevel import Multilevel
from evalflow.fitting.ols import Ols
from evalflow.fitting.sample import Factor, Sample
from evalflow.tasks.path import metrics as path_values
from evalflow.tasks.path.estimate import fit_paths
from evalflow.tasks.path.moments import Moments
from evalflow.tasks.path.structure import Structure

REGRESSIONS = {"ols": Ols, "logistic": Logistic, "poisson": Poisson, "multilevel": Multilevel}


class World(NamedTuple):
    model: str
    draw: Callable[[np.random.Generator], Sample]


class Rates(NamedTuple):
    """Shares of the runs."""

    strict: float  # `min: 0` or `max: 0` on the coefficient, whichever passes more often
    p_value: float  # its p-value is below 0.05
    joint: float  # so is that of the test of all features; for a path model, of the diagram without the arrow
    widened: float


def sample(x, y, others=(), **design):
    features = {"x": x.astype(float)} | {f"z{index}": column for index, column in enumerate(others)}
    return Sample(features=features, target=y.astype(float), **design)


def factor(codes):
    return Factor(codes, [str(level) for level in range(codes.max() + 1)])


def feature(generator, rows, group):
    """The indicator of a group of that many rows, or a normal variable."""
    return np.arange(rows) < group if group else generator.normal(size=rows)


def measurements(rows, *, group=0, spread=lambda x: 1, noise="normal", others=0):
    def draw(generator):
        x = feature(generator, rows, group)
        errors = {
            "normal": generator.normal(size=rows),
            "t": generator.standard_t(3, rows),
            "lognormal": generator.lognormal(size=rows) - np.exp(0.5),
        }[noise]
        return sample(x, spread(x) * errors, generator.normal(size=(others, rows)))

    return draw


def counts(rows, dispersion, *, group=0, mean=4, only_in_group=False):
    """Negative binomial, with a variance of `dispersion` times the mean."""

    def draw(generator):
        x = feature(generator, rows, group)
        excess = max(dispersion - 1, 1e-9)
        rate = generator.gamma(mean / excess, excess, rows)
        return sample(x, generator.poisson(np.where(x, rate, mean) if only_in_group else rate))

    return draw


def outcomes(rows, curvature):
    def draw(generator):
        x = generator.normal(size=rows)
        return sample(x, generator.random(rows) < special.expit(curvature * x**2 - 2))

    return draw


def through_copula(model, noise):
    """Gives classes and counts the dependence of a standard normal noise."""
    if model == "poisson":
        return stats.poisson.ppf(special.ndtr(noise), 4)
    return noise > 0.5 if model == "logistic" else noise


def weighted(model, rows, log_spread):
    def draw(generator):
        x, noise = generator.normal(size=(2, rows))
        return sample(x, through_copula(model, noise), weight=generator.lognormal(0, log_spread, rows))

    return draw


def wander(generator, count, memory):
    """AR(1), with a variance of 1."""
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], generator.normal(size=count + 100))[100:]


def serial(model, rows, memory):
    def draw(generator):
        noise = wander(generator, rows, memory)
        return sample(wander(generator, rows, memory), through_copula(model, noise), times=(np.arange(rows),))

    return draw


def clustered(sizes, *, others=0):
    """The features are those of the cluster, which has half of the noise."""

    def draw(generator):
        cluster = np.repeat(np.arange(len(sizes)), sizes)
        x, shared, *more = generator.normal(size=(2 + others, len(sizes)))[:, cluster]
        return sample(x, shared + generator.normal(size=len(x)), more, cluster=factor(cluster))

    return draw


def panel(role, *, units=20, days=40):
    """Each unit on each day. The feature and the noise have a part of the unit's and a part of the day's."""

    def draw(generator):
        unit, day = np.divmod(np.arange(units * days), days)
        x, y = generator.normal(size=(2, units))[:, unit] + generator.normal(size=(2, days))[:, day]
        return sample(x, y + generator.normal(size=len(y)), times=(day,), **{role: factor(unit)})

    return draw


def grouped(*, groups=30, size=10, slopes=0.0, rare_spread=None):
    def draw(generator):
        group = np.repeat(np.arange(groups), size)
        x, noise = generator.normal(size=(2, len(group)))
        if rare_spread:
            x = generator.random(len(group)) < 0.1
            noise *= np.where(x, rare_spread, 1)
        intercept, slope = generator.normal(size=(2, groups))[:, group]
        return sample(x, intercept + slopes * slope * x + noise, group=factor(group))

    return draw


def times(factor):
    return lambda in_group: np.where(in_group, factor, 1)


def rising(rate):
    return lambda x: np.exp(rate * x)


WORLDS = {
    "OLS, 500 rows, all assumptions hold": World("ols", measurements(500)),
    "OLS, 20 rows, all assumptions hold": World("ols", measurements(20)),
    "OLS, 50 of 500 rows with 5 times the spread": World("ols", measurements(500, group=50, spread=times(5))),
    "OLS, 50 of 500 rows with 1.2 times the spread": World("ols", measurements(500, group=50, spread=times(1.2))),
    "OLS, 5 of 100 rows with 5 times the spread": World("ols", measurements(100, group=5, spread=times(5))),
    "OLS, 5 of 100 rows with twice the spread": World("ols", measurements(100, group=5, spread=times(2))),
    "OLS, 10 of 100 rows with 5 times the spread, 9 features": World(
        "ols", measurements(100, group=10, spread=times(5), others=8)
    ),
    "OLS, 500 rows, spread exp(x)": World("ols", measurements(500, spread=rising(1))),
    "OLS, 30 rows, spread exp(x / 2)": World("ols", measurements(30, spread=rising(0.5))),
    "OLS, 100 rows, t(3) errors, spread exp(x / 2)": World("ols", measurements(100, spread=rising(0.5), noise="t")),
    "OLS, 10 of 100 rows, lognormal errors": World("ols", measurements(100, group=10, noise="lognormal")),
    "OLS, 50 of 500 rows with 5 times the spread, lognormal errors": World(
        "ols", measurements(500, group=50, spread=times(5), noise="lognormal")
    ),
    "OLS, 300 rows, very uneven weights": World("ols", weighted("ols", 300, 2)),
    "OLS, 500 rows, AR(0.8)": World("ols", serial("ols", 500, 0.8)),
    "OLS, 100 rows, AR(0.8)": World("ols", serial("ols", 100, 0.8)),
    "OLS, 200 rows, AR(0.3)": World("ols", serial("ols", 200, 0.3)),
    "OLS, 12 clusters, 4 features": World("ols", clustered([10] * 12, others=3)),
    "OLS, 40 clusters, 4 of them large": World("ols", clustered([100] * 4 + [5] * 36)),
    "OLS, 20 clusters on 40 days": World("ols", panel("cluster")),
    "Poisson, 500 rows, all assumptions hold": World("poisson", counts(500, 1)),
    "Poisson, 500 rows, dispersion 1.15": World("poisson", counts(500, 1.15)),
    "Poisson, 500 rows, dispersion 8": World("poisson", counts(500, 8)),
    "Poisson, 500 rows, dispersion 2, mean 0.2": World("poisson", counts(500, 2, mean=0.2)),
    "Poisson, 30 rows, dispersion 1.5": World("poisson", counts(30, 1.5)),
    "Poisson, 30 rows, dispersion 5": World("poisson", counts(30, 5)),
    "Poisson, 10 rows, dispersion 3": World("poisson", counts(10, 3)),
    "Poisson, 25 of 500 rows with dispersion 5": World("poisson", counts(500, 5, group=25, only_in_group=True)),
    "Poisson, 300 rows, uneven weights": World("poisson", weighted("poisson", 300, 1)),
    "Poisson, 500 rows, AR(0.8)": World("poisson", serial("poisson", 500, 0.8)),
    "Logistic, 500 rows, all assumptions hold": World("logistic", outcomes(500, 0)),
    "Logistic, 500 rows, risk rises with x²": World("logistic", outcomes(500, 0.7)),
    "Logistic, 300 rows, very uneven weights": World("logistic", weighted("logistic", 300, 2)),
    "Multilevel, 30 groups, all assumptions hold": World("multilevel", grouped()),
    "Multilevel, 30 groups whose slopes differ": World("multilevel", grouped(slopes=0.7)),
    "Multilevel, 10% of rows with 5 times the spread": World("multilevel", grouped(rare_spread=5)),
    "Multilevel, 20 groups on 40 days": World("multilevel", panel("group")),
    "Path, 200 rows, all assumptions hold": World("path", measurements(200, others=1)),
    "Path, 25 rows": World("path", measurements(25, others=1)),
    "Path, 50 of 500 rows with 5 times the spread": World(
        "path", measurements(500, group=50, spread=times(5), others=1)
    ),
    "Path, 100 rows, spread exp(x / 2)": World("path", measurements(100, spread=rising(0.5), others=1)),
}


def regression_tests(model, rows, errors):
    """The coefficient of x, its p-value, that of the joint test, and whether the errors were widened."""
    form = MultilevelModel if model == "multilevel" else RegressionModel
    spec = form(fit=model, errors=errors)
    fit = REGRESSIONS[model](spec, Design.for_regression(list(rows.features), rows), rows, 0.95).describe()
    p_value = regression_values.p_value(fit, "x")
    joint = np.nan
    if model != "multilevel":
        joint = regression_values.f_p(fit) if model == "ols" else regression_values.likelihood_ratio_p(fit)
    return regression_values.coefficient(fit, "x"), p_value, joint, fit.widened


def path_tests(_, rows, errors):
    """As above, for x → z0 → y with an arrow from x to y, and without it."""
    columns = {"x": rows.features["x"], "z0": rows.features["x"] + rows.features["z0"]}
    columns["y"] = columns["z0"] + rows.target

    def fit(causes):
        structure = Structure.of({"z0": ["x"], "y": causes}, [])
        matrix = np.column_stack([columns[name] for name in structure.variables])
        return fit_paths(structure, Moments.of(matrix), 0.95, None if errors else lambda: [matrix])

    full = fit(["x", "z0"])
    tests = path_values.p_value(full, "x", "y"), path_values.chi2_p(fit(["z0"]))
    return path_values.coefficient(full, "x", "y"), *tests, full.has_robust_effects


def pass_rates(world, runs, errors=None):
    """A run whose tests are undefined passes no gate."""
    generator = np.random.default_rng(0)
    tests = path_tests if world.model == "path" else regression_tests
    passes = np.zeros(5)
    for _ in range(runs):
        rows = world.draw(generator)
        with suppress(Undefined), np.errstate(all="ignore"):
            coefficient, p_value, joint, widened = tests(world.model, rows, errors)
            rejects_jointly = joint if np.isnan(joint) else joint < 0.05
            passes += [coefficient.low > 0, coefficient.high < 0, p_value < 0.05, rejects_jointly, widened]
    above, below, *others = passes / runs
    return Rates(max(above, below), *others)


@click.command()
@click.option("--runs", default=2000, help="For each world.")
@click.option("--only", default="", help="Only the worlds whose name holds this.")
def main(runs, only):
    def row(name, world):
        classical = pass_rates(world, runs // 4, "classical").p_value
        shares = (*pass_rates(world, runs), classical)
        return [name, *("" if np.isnan(share) else f"{100 * share:.1f}" for share in shares)]

    header = ["World", "Strict gate", "p < 0.05", "Joint test", "Widened", "p < 0.05 with `errors: classical`"]
    rows = (row(name, world) for name, world in WORLDS.items() if only in name)
    print_table(f"Passes of a true 0, in % of {runs:,} runs", header, rows)


if __name__ == "__main__":
    main()
