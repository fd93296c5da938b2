"""The quick part of benchmarks/uncertainty/first_gates.py."""

import numpy as np
import polars as pl
import pytest

from benchmarks.uncertainty.first_gates import BAD_DAYS, WORLDS, events, first_config, passes, study


@pytest.mark.parametrize("name", ["Two classes, 150 rows", "Four classes, 300 rows", "Amounts, 200 rows"])
def test_healthy_days_pass_and_bad_days_do_not(name):
    share, missed = study(WORLDS[name], healthy_days=20)
    assert share >= 0.95
    assert missed == []


def test_one_blank_does_not_let_a_model_skip_its_misses():
    random = np.random.default_rng(0)
    day = events(2000, log_odds=-5.3)
    score = pl.col("pred_new")
    config = first_config(day(random).with_columns(pl.when(pl.int_range(pl.len()) > 0).then(score).alias("pred_new")))
    assert passes(config, day(random))
    assert not passes(config, day(random).with_columns(pred_new=pl.when(pl.col("y") - score < 0.5).then(score)))


def test_a_file_with_few_positives_still_gets_a_gate_against_leaks():
    random = np.random.default_rng(1)
    day = WORLDS["2% positives, 2,000 rows"]
    for _ in range(6):
        assert not passes(first_config(day(random)), BAD_DAYS["the candidate nearly is"](day(random)))
