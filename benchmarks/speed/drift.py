"""Job D: the drift of 20 numeric and 10 text columns."""

import polars as pl

from benchmarks.speed.inputs import text_column
from benchmarks.speed.job import File, Job

EVALUATION = {"task": "drift", "reference": "reference", "columns": "all"}  # with all seven metrics of each column


def features(rows, random, shift=0.0):
    """Bell-shaped, skewed and counted numbers, and text of 3 to 48 levels."""
    shapes = (
        lambda: random.normal(shift, 1, rows),
        lambda: random.lognormal(shift, 1, rows),
        lambda: random.uniform(0, 100 + shift, rows),
        lambda: random.poisson(30 + shift, rows),
    )
    numbers = pl.DataFrame({f"x{index}": shapes[index % len(shapes)]() for index in range(20)})
    return numbers.with_columns(text_column(f"c{index}", 3 + 5 * index, rows, random) for index in range(10))


def _today(rows, random):
    return features(rows, random.spawn(1)[0], shift=0.05)


def _job(size, rows, peers=()):
    files = {
        "rows": File(f"drift-today-{size}.parquet", _today, rows),
        "reference": File(f"drift-reference-{size}.parquet", features, rows),
    }
    # NannyML takes the reference's distribution function from a histogram of 10,000 bins.
    return Job(files, EVALUATION, peers, "drift.py", tolerance=0.02)


JOBS = {"D": _job("1M", 10**6, ("drift_nannyml",)), "D-3M": _job("3M", 3 * 10**6), "D-8M": _job("8M", 8 * 10**6)}
