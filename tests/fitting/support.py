import json
from pathlib import Path

import polars as pl
import pytest

from tests import helpers
from tests.helpers import ROOT

FROM_R = json.loads((Path(__file__).parent / "reference.json").read_text())
BIRDS = pl.read_csv(ROOT / "configs/data/penguins.csv").with_columns(
    nest=pl.concat_str("island", "year", "species", separator=" ")
)
DAYS = pl.read_csv(ROOT / "configs/data/cancellations.csv").with_columns(month=pl.col("date").str.head(7))


def evaluate(data, model=None, **keys):
    """Run one evaluation on a frame or a file. A lone model is called `m`."""
    return helpers.evaluate(data, **{"task": "regression", "models": {"m": model}, **keys})


def values(evaluation, model="m", slice=None):
    return {each.metric: each for each in evaluation.metrics if each.model == model and each.slice == (slice or {})}


def by_fold(evaluation, metric, model="m"):
    found = [each for each in evaluation.metrics if (each.model, each.metric) == (model, metric)]
    return {each.slice["cv.fold"]: each for each in found if "cv.fold" in each.slice}


def assert_matches(evaluation, expected, tolerance=1e-7):
    """An expected list is a value with its interval."""
    found = values(evaluation)
    for id, wanted in expected.items():
        got = [found[id].value, found[id].low, found[id].high] if isinstance(wanted, list) else found[id].value
        assert got == pytest.approx(wanted, rel=tolerance, abs=0), id
