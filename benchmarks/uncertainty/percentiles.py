"""Plain functions that read a tail: how often a strict gate passes a percentile that is exactly on its bound."""

import numpy as np
import polars as pl
from scipy import stats

import evalflow
from benchmarks.uncertainty import studies

TAILS = {"normal": stats.halfnorm(), "lognormal": stats.lognorm(1)}
SETTINGS = [(95, 50), (99, 50), (95, 200), (99, 200), (99, 1000), (50, 200)]  # the percentile, and the rows


def _declare(percent):
    def percentile(truth, prediction):
        return np.percentile(abs(prediction - truth), percent)

    return evalflow.array_metric("regression", name=f"p{percent}", better="lower", range=(0, None))(percentile)


p50, p95, p99 = map(_declare, (50, 95, 99))


def on_the_bound(percent, rows, tail, runs):
    """The shares that pass, for a bound on the value and on the change. The candidate's errors are 10% smaller."""
    truth = TAILS[tail].ppf(percent / 100)

    def draw(runs, random):
        shared, own = random.normal(size=(2, runs * rows))
        old, new = (TAILS[tail].ppf(stats.norm.cdf(each)) for each in (shared, 0.8 * shared + 0.6 * own))
        return pl.DataFrame({"y": 0.0, "old": old, "new": 0.9 * new, "run": np.arange(runs * rows) // rows})

    gates = {
        "value": {"metric": f"p{percent}", "max": 0.9 * truth},
        "change": {"metric": f"p{percent}", "min_improvement": 0.1 * truth},
    }
    return tuple(studies.strict_passes(draw, "regression", gates, runs, plugins=[__name__]).values())
