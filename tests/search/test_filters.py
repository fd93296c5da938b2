"""A found slice's condition, pasted into the dataset's `filter`, selects exactly its rows."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tests.helpers import value
from tests.search.support import ONE, labelled, searched

ROWS = 600
STEP = np.arange(ROWS) % 6  # the slice is where this is 5


def of_six(*values, dtype=None):
    return pl.Series(values, dtype=dtype).gather(STEP)


def rising(start, step):
    """Distinct values, of which the slice has the highest sixth."""
    return [start + step * int(place) for place in STEP * 100 + np.arange(ROWS) // 6]


CASES = {
    "quotes": ('it\'s "odd"', of_six(*"abcde", "O'Neil {{ x }} --"), "parquet"),
    "keyword": ("order", of_six(1, 2, 3, 4, 5, -6), "csv"),
    "float32 level": ("rate", of_six(0.1, 0.2, 0.3, 0.4, 0.5, -0.7, dtype=pl.Float32), "parquet"),
    "float32 tail": ("user", pl.Series(rising(-0.8, 0.001), dtype=pl.Float32), "parquet"),
    "tiny floats": ("size (m²)", pl.Series(rising(1e-9, 1e-11)), "csv"),
    "not a number": ("score.a", of_six(1.5, 2.5, 3.5, 4.5, 5.5, float("nan")), "parquet"),
    "NA among numbers": ("n", of_six(*"12345", "NA"), "csv"),
    "empty text": ("group", of_six(*"abcde", None), "csv"),
    "codes": ("zip", of_six("010", "10", "020", "030", "040", "007"), "csv"),
    "words among numbers": ("band", of_six("1", "2", "3", "4", "none of them", "6.0"), "csv"),
    "truth": ("is new", of_six(*["false"] * 5, "TRUE"), "csv"),
    "dates": ("date", pl.Series(rising(date(2020, 8, 19), timedelta(days=1))), "parquet"),
    "dates as text": ("day", pl.Series(rising(date(2020, 8, 19), timedelta(days=1))).dt.strftime("%d.%m.%Y"), "csv"),
    "zoned times": (
        "at",
        pl.Series(rising(datetime(2024, 1, 1), timedelta(minutes=1))).dt.replace_time_zone("Asia/Tokyo"),
        "parquet",
    ),
}


@pytest.mark.parametrize(("name", "cells", "suffix"), CASES.values(), ids=CASES)
def test_the_filter_selects_the_rows_that_were_found(name, cells, suffix, tmp_path):
    rows = labelled(pl.DataFrame({name: cells}), STEP == 5, bad=0.9).drop("old")
    path = tmp_path / f"rows.{suffix}"
    getattr(rows, f"write_{suffix}")(path)
    keys = {**ONE, "baseline": None, "metrics": ["accuracy"]}
    found = searched(path, **keys).found[0]
    pasted = searched(path, dataset={"filter": found.filter}, search=None, **keys)
    assert 90 <= found.rows <= 110
    assert (pasted.rows, value(pasted, "accuracy")) == (found.rows, pytest.approx(found.observed))
