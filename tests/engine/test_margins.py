"""Counts that follow from finer ones."""

import numpy as np
import polars as pl
import pytest

from evalflow.engine.reductions import Sums
from tests.helpers import evaluate, record


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    p = random.random(3000)
    return pl.DataFrame({"y": random.random(3000) < p, "p": p, "g": random.integers(0, 3, 3000)})


def measure(rows, metrics):
    return evaluate(rows, task="binary", models={"m": "p"}, metrics=metrics, slices=["g"])


def test_a_margin_changes_no_digit(rows):
    alone, beside_a_finer_count = (measure(rows, names) for names in (["brier"], ["brier", "f1"]))
    assert record(alone, "brier", g="1") == record(beside_a_finer_count, "brier", g="1")


def test_a_slicing_is_counted_once_for_its_rows_its_classes_and_its_confusion_matrix(rows, monkeypatch):
    counted, reduce = [], Sums.reduce

    def noting(self, cell, amount):
        if amount is None and "slice:" in self.cell.key:
            counted.append(self.cells)
        return reduce(self, cell, amount)

    monkeypatch.setattr(Sums, "reduce", noting)
    measure(rows, ["brier", "f1"])
    assert counted == [3 * 1024 * 4]
