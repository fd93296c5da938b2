"""Every job, and what it has to reach."""

from benchmarks.speed import drift, fits, forecast, inputs, joins, ranking, search, tags
from benchmarks.speed.job import File, Job

_BINARY_PEERS = ("binary_polars_ds", "binary_rapidstats", "binary_scikit_learn")


def _binary(file, rows, peers=()):
    return Job({"rows": File(file, inputs.binary, rows)}, inputs.BINARY, peers)


def _regression(file, rows, peers=()):
    return Job({"rows": File(file, inputs.regression, rows)}, inputs.REGRESSION, peers)


JOBS = {
    "B": _binary("binary-10M.parquet", 10**7, _BINARY_PEERS),
    "B-csv": _binary("binary-10M.csv", 10**7, _BINARY_PEERS[:2]),
    "I": _binary("binary-1M.parquet", 10**6, ("interval_rapidstats",)),
    "R": _regression("regression-10M.parquet", 10**7, ("regression_scikit_learn",)),
    "M": Job(
        {"rows": File("multiclass-1M.parquet", inputs.multiclass, 10**6)},
        inputs.MULTICLASS,
        ("multiclass_scikit_learn",),
        tolerance=1e-5,  # scikit-learn works in float32 here, and breaks top-k ties its own way
    ),
    "S": _binary("binary-12K.csv", 12_000, ("small_evidently",)),
    **forecast.JOBS,
    **ranking.JOBS,
    **tags.JOBS,
    **search.JOBS,
    **drift.JOBS,
    **fits.JOBS,
    **joins.JOBS,
    "B-100M": _binary("binary-100M.parquet", 10**8),
    "R-100M": _regression("regression-100M.parquet", 10**8),
}

# By job and peer: how many times as fast evalflow is to be.
LEAST_SPEED_UP = {
    "B": {"polars-ds": 5},
    "B-csv": {"polars-ds": 2},
    "I": {"rapidstats": 30},
    "R": {"scikit-learn": 3},
    "M": {"scikit-learn": 4},
    "S": {"evidently": 5},
    "F": {"utilsforecast": 1.5},
    "K": {"polars": 2, "pytrec-eval": 6},
    "L": {"scikit-learn": 5},
    "W": {"deepchecks": 3},
    "D": {"nannyml": 10},
}
# By job: another job, and at most how many times as long it is to take.
MOST_TIME_OF = {"F-defaults": ("F", 2), "OLS": ("B", 2), "J": ("B", 1.5)}
