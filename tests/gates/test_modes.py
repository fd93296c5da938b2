"""What point, strict and lenient make of the same numbers, and how they explain it."""

import re

import numpy as np
import polars as pl
import pytest

from tests.gates.support import accuracy, errors, groups, judged
from tests.helpers import comparison, evaluate, findings, record, verdicts


@pytest.mark.parametrize(
    ("right", "mode", "status", "words"),
    [
        (95, "point", "passed", "meeting the minimum"),
        (95, "strict", "passed", "whole interval is on the allowed side"),
        (95, "lenient", "passed", "meeting the minimum"),
        (83, "point", "passed", "meeting the minimum"),
        (83, "strict", "failed", "too few to tell.* rows would prove it"),
        (83, "lenient", "passed", "could have been missed"),
        (80, "strict", "failed", "more may not settle it"),
        (77, "point", "failed", "within noise"),
        (77, "strict", "failed", "too few to tell.* rows would show the breach"),
        (77, "lenient", "passed", "could have been missed"),
        (60, "point", "failed", r"below the minimum 0\.8\.$"),
        (60, "strict", "failed", "shown to be beyond the bound"),
        (60, "lenient", "failed", "show a breach"),
    ],
)
@pytest.mark.parametrize("scale", [1, 0.01], ids=["unweighted", "weighted"])
def test_a_floor_of_80_in_100(right, mode, status, words, scale):
    weight = {} if scale == 1 else {"weight": "w"}
    (verdict,) = evaluate(
        judged(right, 100 - right).with_columns(w=scale), **accuracy(min=0.8, mode=mode), **weight
    ).gates
    assert verdict.status == status
    assert re.search(words, verdict.message), verdict.message


def test_twenty_of_twenty_do_not_prove_95_percent():
    assert evaluate(judged(20, 0), **accuracy(min=0.95, mode="strict")).status == "failed"


def test_the_rows_that_a_strict_failure_asks_for_do_settle_it():
    (verdict,) = evaluate(judged(85, 15), **accuracy(min=0.8, mode="strict")).gates
    hundreds = -(-int(re.search(r"about ([\d,]+) rows", verdict.message)[1].replace(",", "")) // 100)
    assert evaluate(judged(85 * hundreds, 15 * hundreds), **accuracy(min=0.8, mode="strict")).status == "passed"


def noisy(rows=400, new_error=1.0, new_bias=0.0):
    y, shared, own, other = np.random.default_rng(0).normal(size=(4, rows))
    return {"y": y, "old": y + shared + own / 2, "new": y + (shared + other / 2) * new_error + new_bias}


@pytest.mark.parametrize("nudge", [-1e-6, 1e-6])
def test_strict_judges_the_reported_interval(nudge):
    reported = evaluate(noisy(), **errors("mae", max=9))
    own, change = record(reported, "mae", "new"), comparison(reported, "mae")
    for bound in {"max": own.high + nudge}, {"min": own.low - nudge}, {"max_degradation": change.high + nudge}:
        result = evaluate(noisy(), **errors("mae", mode="strict", **bound))
        assert result.status == ("passed" if nudge > 0 else "failed"), bound


@pytest.mark.parametrize(
    ("new_error", "bound", "strict", "lenient"),
    [
        (0.5, {"min_improvement": "30%"}, "passed", "passed"),
        (0.5, {"min_improvement": "50%"}, "failed", "passed"),
        (0.5, {"min_improvement": "70%"}, "failed", "failed"),
        (1.5, {"max_degradation": "80%"}, "passed", "passed"),
        (1.5, {"max_degradation": "50%"}, "failed", "passed"),
        (1.5, {"max_degradation": "20%"}, "failed", "failed"),
    ],
)
@pytest.mark.parametrize("metric", ["mae", "rmse"])
def test_modes_on_a_relative_change(metric, new_error, bound, strict, lenient):
    rows = noisy(new_error=new_error)
    statuses = [evaluate(rows, **errors(metric, mode=mode, **bound)).status for mode in ("strict", "lenient")]
    assert statuses == [strict, lenient]


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("allowed", "strict", "lenient"), [(1.5, "passed", "passed"), (0.5, "failed", "failed")])
def test_modes_on_an_ideal_value(side, allowed, strict, lenient):
    rows = noisy(new_bias=side)
    statuses = [evaluate(rows, **errors("bias", mode=m, max_degradation=allowed)).status for m in ("strict", "lenient")]
    assert statuses == [strict, lenient]


def test_identical_rows_of_a_small_sample_prove_no_equality():
    assert evaluate(judged(18, 2, baseline_wrong=2), **accuracy(max_degradation=0.01, mode="strict")).status == "failed"


def test_lenient_allows_for_the_number_of_slices():
    doubtful, settings = judged(70, 30), accuracy(min=0.8, slices=["g"], mode="lenient")
    others = groups(**{f"s{index}": (90, 10) for index in range(30)})
    assert verdicts(evaluate(doubtful, **settings))["a",] == "failed"
    assert verdicts(evaluate(pl.concat([doubtful, others]), **settings))["a",] == "passed"


def test_a_lower_confidence_asks_for_less_proof():
    settings = accuracy(min=0.8, mode="strict")
    statuses = [evaluate(judged(87, 13), intervals={"confidence": each}, **settings).status for each in (0.8, 0.99)]
    assert statuses == ["passed", "failed"]


def test_copies_of_a_row_in_one_cluster_prove_nothing_more():
    rows, settings = pl.concat([judged(17, 3).with_row_index("user")] * 50), accuracy(min=0.8, mode="strict")
    assert evaluate(rows, **settings).status == "passed"
    assert evaluate(rows, cluster="user", **settings).status == "failed"


@pytest.mark.parametrize(("bound", "status"), [(1250, "failed"), (1e30, "passed")])
def test_strict_allows_for_more_outliers_than_the_one_that_was_drawn(bound, status):
    rows = noisy()
    rows["new"][0] = 300  # it adds 225 to the mse, and the exact limit for a count of 1 is 5.6
    assert evaluate(rows, **errors("mse", max=bound, mode="strict")).status == status


@pytest.mark.parametrize("mode", ["strict", "lenient"])
def test_one_row_shows_nothing(mode):
    assert evaluate({"y": [1], "old": [2], "new": [1.5]}, **errors("mae", max=9, mode=mode)).status == "failed"


@pytest.mark.parametrize(
    ("other", "noticed"),
    [({"mode": "lenient"}, True), ({"severity": "warn"}, True), ({}, False), ({"mode": "strict"}, False)],
)
def test_lenient_gates_alone_get_a_notice(other, noticed):
    gates = [{"metric": "accuracy", "min": 0.5, "mode": "lenient"}, {"metric": "recall", "min": 0.5, **other}]
    assert ("lenient_only" in findings(evaluate(judged(90, 10), **accuracy() | {"gates": gates}))) == noticed


def test_a_p_value_gate_gets_a_notice():
    assert "cannot show" in findings(evaluate(noisy(), **errors("jarque_bera_p", min=0.05)))["p_value_gate"].message


def test_a_few_equal_errors_prove_no_bound():
    (verdict,) = evaluate({"y": [1] * 5, "old": [2] * 5, "new": [1] * 5}, **errors("mae", max=0.1, mode="strict")).gates
    assert verdict.status == "failed" and "do not vary" in verdict.message


def test_a_few_equal_differences_prove_no_bound():
    rows = {"y": [0, 0, 0], "old": [0.1, 0.2, 0.3], "new": [-0.1, -0.2, -0.3]}
    assert evaluate(rows, **errors("mae", max_degradation=0.01, mode="strict")).status == "failed"
