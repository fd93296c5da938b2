"""Job F: two forecasts of 50,000 series of 200 days."""

import itertools
from functools import partial

import numpy as np
import polars as pl

from benchmarks.speed import inputs
from benchmarks.speed.job import File, Job

DAYS = 200  # in each series
DEFAULTS = {"task": "forecast", **inputs.TWO_MODELS, "time": "ds", "series": "unique_id"}
EVALUATION = DEFAULTS | {"metrics": ["mae", "rmse", "smape", "mase(season=7)"]}


def make(rows, random, *, shuffled=False, text=False, days=DAYS, first_series=0):
    series, day = np.divmod(np.arange(rows), days)
    level = random.lognormal(4, 0.5, series[-1] + 1)[series]
    expected = level * (1 + 0.2 * np.sin(2 * np.pi * day / 7))
    columns = {
        name: expected + level * random.normal(0, noise, rows)
        for name, noise in (("y", 0.1), ("champion", 0.06), ("candidate", 0.05))
    }
    frame = pl.DataFrame({"unique_id": first_series + series, "ds": np.datetime64("2024-01-01") + day, **columns})
    if text:
        frame = frame.with_columns(unique_id=pl.format("store-{}", "unique_id"))
    return frame[random.permutation(rows)] if shuffled else frame


def _in_pieces():
    """A huge file is made a piece at a time, and each piece has series of its own."""
    pieces = itertools.count()
    return lambda rows, random: make(rows, random, first_series=next(pieces) * rows)


def _job(name, evaluation=EVALUATION, peer="forecast_utilsforecast", **layout):
    file = File(f"forecast-{name}10M.parquet", partial(make, **layout), 10**7)
    return Job({"rows": file}, evaluation, (peer,), script="forecast.py")


JOBS = {
    "F": _job(""),
    "F-defaults": _job("", DEFAULTS)._replace(peers=()),
    "F-shuffled": _job("shuffled-", peer="unsorted_utilsforecast", shuffled=True),
    "F-text": _job("text-", text=True),
    "F-100M": Job({"rows": File("forecast-100M.parquet", _in_pieces(), 10**8)}, EVALUATION),
}
