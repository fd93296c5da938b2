"""Fitted models: cross-validated OLS on 10M rows, features of thousands of levels, and paths among 100 variables."""

from functools import partial

import numpy as np
import polars as pl

from benchmarks.speed import inputs
from benchmarks.speed.job import File, Job

NUMBERS = ["x0", "x1", "x2"]
SITES = 200
VARIABLES = 100
# Each variable is caused by up to three earlier ones.
PATHS = {f"v{to}": [f"v{to - back}" for back in (1, 2, 5) if back <= to] for to in range(1, VARIABLES)}
# The task, the target and the model's further keys.
_FAMILIES = {
    "ols": ("regression", "amount", {}),
    "logistic": ("binary", "event", {}),
    "poisson": ("count", "count", {}),
    "multilevel": ("regression", "amount", {"group": "site"}),
}


def stores(rows, random, *, levels):
    numbers = random.normal(size=(rows, len(NUMBERS)))
    store = random.integers(0, levels, rows)
    site = random.integers(0, SITES, rows)
    signal = numbers @ [0.5, 0.2, -0.3] + random.normal(0, 0.3, levels)[store]
    return pl.DataFrame(numbers, schema=NUMBERS).with_columns(
        store=pl.format("store_{}", pl.Series(store)),
        site=site,
        amount=signal + random.normal(size=SITES)[site] + random.normal(size=rows),
        event=random.binomial(1, 1 / (1 + np.exp(-signal))),
        count=random.poisson(np.exp(signal)),
    )


def diagram(rows, random):
    columns = {"v0": random.normal(size=rows)}
    for to, causes in PATHS.items():
        columns[to] = 0.3 * sum(columns[cause] for cause in causes) + random.normal(size=rows)
    return pl.DataFrame(columns)


def _with_levels(fit, levels, rows):
    task, target, keys = _FAMILIES[fit]
    model = {"fit": fit, "features": [*NUMBERS, "store"], **keys}
    file = File(f"stores-{levels}-{rows}.parquet", partial(stores, levels=levels), rows)
    return Job({"rows": file}, {"task": task, "target": target, "models": {"fit": model}})


_REGRESSION = {"rows": File("regression-10M.parquet", inputs.regression, 10**7)}
_OLS = {key: value for key, value in inputs.REGRESSION.items() if key != "baseline"} | {
    "models": {"fit": {"fit": "ols", "features": ["champion", "candidate", "region"]}}
}
JOBS = {
    "OLS": Job(_REGRESSION, _OLS, ("ols_numpy",), script="fits.py"),
    **{f"levels-{fit}": _with_levels(fit, 1900, 10**5) for fit in _FAMILIES},
    **{f"levels-{fit}-1M": _with_levels(fit, 5000, 10**6) for fit in _FAMILIES},
    "paths": Job(
        {"rows": File("paths-100K.parquet", diagram, 10**5)}, {"task": "path", "models": {"m": {"paths": PATHS}}}
    ),
    "paths-10M": Job(
        _REGRESSION, {"task": "path", "models": {"m": {"paths": {"y": ["champion"], "candidate": ["y"]}}}}
    ),
}
