"""How often 95% intervals hold the truth for quantiles, backtests and prices.

`python -m benchmarks.uncertainty.forecasts` prints the tables of docs/quantiles.md, forecasts.md and pricing.md.
"""

from functools import partial
from typing import NamedTuple

import click
import numpy as np
import polars as pl
from scipy import special

from benchmarks.tables import print_table
from benchmarks.uncertainty.studies import SAMPLES_AT_ONCE, evaluate

_SHARES = (0.1, 0.5, 0.9)
_QUANTILE_MODELS = {name: {"quantiles": {share: f"{name} {share}" for share in _SHARES}} for name in ("old", "new")}
OF_QUANTILES = ["interval_score(level=0.8)", "crps", "weighted_quantile_loss", "coverage(level=0.8)"]
OF_BACKTESTS = ["mae", "interval_score(level=0.8)", "mase", "rmsse"]
OF_PRICES = ["gini", "observed_over_expected", "tweedie_deviance(power=1.5)"]


def _records(draw, runs, **evaluation):
    """By metric, and for the value of `new` (0) or its difference (1): each sample's value, low and high."""
    random = np.random.default_rng(0)
    found = {}
    for done in range(0, runs, SAMPLES_AT_ONCE):
        result = evaluate(draw(min(SAMPLES_AT_ONCE, runs - done), random), slices=["run"], **evaluation)
        for paired, records in enumerate((result.metrics, result.comparisons)):
            for each in records:
                if list(each.slice) == ["run"] and each.model == "new" and each.value is not None:
                    found.setdefault((each.metric, paired), []).append((each.value, each.low, each.high))
    return {key: np.array(rows, dtype=float) for key, rows in found.items()}


def _held(records, truth):
    """Of the samples that have an interval. A missing limit on one side leaves that side open."""
    _, low, high = records[~np.isnan(records[:, 1:]).all(axis=1)].T
    return np.mean(~(low > truth) & ~(high < truth))


def coverage(draw, rows, runs, truth_rows=2_000_000, **evaluation):
    """By metric: for the value and for the difference. The truth is the value on one large sample."""
    large = evaluate(draw(truth_rows, 1, np.random.default_rng(1)), intervals=False, **evaluation)
    truths = {(each.metric, 0): each.value for each in large.metrics if each.model == "new"}
    truths |= {(each.metric, 1): each.value for each in large.comparisons}
    found = _records(partial(draw, rows), runs, **evaluation)
    return {name: [_held(found[name, at], truths[name, at]) for at in (0, 1)] for name in evaluation["metrics"]}


def _with_quantiles(name, middle, spread):
    return {f"{name} {share}": middle + spread * special.ndtri(share) for share in _SHARES}


def _draw_quantiles(rows, runs, random):
    """Errors are normal with an uneven spread, which `new` knows and `old` does not."""
    size = rows * runs
    mean = random.uniform(10, 20, size)
    spread = random.lognormal(0, 0.3, size)
    columns = {"run": np.arange(size) // rows, "y": mean + spread * random.normal(size=size)}
    columns |= _with_quantiles("old", mean + 0.5 * random.normal(size=size), 1.1)
    return pl.DataFrame(columns | _with_quantiles("new", mean + 0.3 * random.normal(size=size), spread))


def of_quantiles(rows, runs, metrics=OF_QUANTILES, **options):
    return coverage(_draw_quantiles, rows, runs, task="regression", models=_QUANTILE_MODELS, metrics=metrics, **options)


class Portfolio(NamedTuple):
    """Poisson claims over uneven exposures. `new` knows each risk better than `old`, and both are 10% low."""

    frequency: float
    size_spread: float | None = None  # of the log of a claim's size; None where claims are only counted

    def draw(self, rows, runs, random):
        size = rows * runs
        log_risk = random.normal(-0.25, np.sqrt(0.5), size)
        years = random.uniform(0.2, 1, size)
        y = random.poisson(self.frequency * np.exp(log_risk) * years)
        if self.size_spread:
            sizes = random.lognormal(-(self.size_spread**2) / 2, self.size_spread, y.sum())
            y = np.bincount(np.repeat(np.arange(size), y), sizes, size)
        columns = {"run": np.arange(size) // rows, "years": years, "y": y}
        for name, noise in ("old", 0.7), ("new", 0.3):
            columns[name] = 0.9 * self.frequency * np.exp(log_risk + random.normal(-(noise**2) / 2, noise, size))
        return pl.DataFrame(columns)

    def coverage(self, rows, runs, metrics=OF_PRICES, **options):
        task = "regression" if self.size_spread else "count"
        return coverage(self.draw, rows, runs, task=task, exposure="years", metrics=metrics, **options)


class Backtest(NamedTuple):
    """Random walks of unequal sizes. Each model repeats the value at the cutoff, which it reads with some noise."""

    series: int
    cutoffs: int
    apart: int
    horizon: int
    shared: float = 0.0  # the part of each step's variance that all series share

    def draw(self, runs, random):
        steps = (self.cutoffs - 1) * self.apart + self.horizon + 1
        shocks = np.sqrt(1 - self.shared) * random.normal(size=(runs, self.series, steps))
        walks = (shocks + np.sqrt(self.shared) * random.normal(size=(runs, 1, steps))).cumsum(axis=-1)
        shape = runs, self.series, self.cutoffs, self.horizon
        run, series, window, ahead = (each.ravel() for each in np.indices(shape))
        cutoff = window * self.apart
        size = np.geomspace(1, 3, self.series)[series]
        columns = {"run": run, "series": series, "cutoff": cutoff, "time": cutoff + ahead + 1}
        columns["y"] = size * walks[run, series, columns["time"]]
        for name, noise in ("old", 1.0), ("new", 0.5):
            known = walks[run, series, cutoff] + noise * random.normal(size=shape[:3])[run, series, window]
            columns |= _with_quantiles(name, size * known, size * np.sqrt(ahead + 1 + noise**2))
        return pl.DataFrame(columns)

    def coverage(self, runs, metrics=OF_BACKTESTS):
        """The truth is the mean over the samples."""
        design = {"task": "forecast", "time": "time", "cutoff": "cutoff", "series": ["run", "series"]}
        found = _records(self.draw, runs, models=_QUANTILE_MODELS, metrics=metrics, **design)
        return {name: [_held(found[name, at], found[name, at][:, 0].mean()) for at in (0, 1)] for name in metrics}

    def __str__(self):
        cutoffs = f"{self.cutoffs} cutoffs {self.apart} apart" if self.cutoffs > 1 else "one cutoff"
        return f"{self.series} series, {cutoffs}, horizon {self.horizon}" + (", shared shocks" if self.shared else "")


BACKTESTS = [
    Backtest(1, 4, 7, 7),
    Backtest(1, 10, 14, 14),
    Backtest(1, 40, 1, 5),
    Backtest(1, 200, 1, 7),
    Backtest(5, 200, 1, 5, shared=0.5),
    Backtest(5, 20, 7, 14, shared=0.5),
    Backtest(30, 3, 2, 7),
    Backtest(30, 1, 1, 14),
    Backtest(10, 3, 2, 7, shared=0.5),
]
PORTFOLIOS = {
    "200 policies, 2 claims": (Portfolio(0.02), 200),
    "200 policies, 24 claims": (Portfolio(0.2), 200),
    "5,000 policies, 300 claims": (Portfolio(0.1), 5000),
    "200 policies, 24 claim costs": (Portfolio(0.2, 1), 200),
    "5,000 policies, 300 claim costs": (Portfolio(0.1, 1), 5000),
}


def _cells(shares):
    return [" / ".join(f"{100 * share:.1f}" for share in each) for each in shares.values()]


@click.command()
@click.argument("tables", nargs=-1, type=click.Choice(["quantiles", "backtests", "prices"]))
@click.option("--runs", default=1000, show_default=True)
def main(tables, runs):
    studies = {
        "quantiles": (OF_QUANTILES, ([f"{rows:,} rows", *_cells(of_quantiles(rows, runs))] for rows in (200, 5000))),
        "backtests": (OF_BACKTESTS, ([str(each), *_cells(each.coverage(runs))] for each in BACKTESTS)),
        "prices": (
            OF_PRICES,
            ([name, *_cells(each.coverage(rows, runs))] for name, (each, rows) in PORTFOLIOS.items()),
        ),
    }
    for name in tables or studies:
        metrics, rows = studies[name]
        print_table(f"Coverage for {name}, %: value / difference", ["", *metrics], rows)


if __name__ == "__main__":
    main()
