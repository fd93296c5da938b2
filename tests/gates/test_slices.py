"""Where a gate applies, and which of its failures are excused."""

from datetime import date, timedelta

import polars as pl
import pytest

import evalflow
from tests import helpers
from tests.gates.support import accuracy, groups, judged
from tests.helpers import verdicts

UNEVEN = groups(a=(20, 0), b=(19, 1), c=(1, 3))


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({}, {(): "passed"}),
        ({"slices": "all"}, {(): "passed", ("a",): "passed", ("b",): "passed", ("c",): "failed"}),
        ({"slices": ["g"]}, {("a",): "passed", ("b",): "passed", ("c",): "failed"}),
        ({"slices": {"g": "b"}}, {("b",): "passed"}),
        ({"slices": {"y": 0, "g": "c"}}, {("0", "c"): "failed"}),
        ({"slices": ["y"]}, {("0",): "passed", ("1",): "passed"}),
        ({"slices": ["g"], "min_rows": 4}, {("a",): "passed", ("b",): "passed", ("c",): "failed"}),
        ({"slices": ["g"], "min_rows": 5}, {("a",): "passed", ("b",): "passed", ("c",): "skipped"}),
        ({"slices": ["g"], "min_positives": 2}, {("a",): "passed", ("b",): "passed", ("c",): "failed"}),
        ({"slices": ["g"], "min_positives": 3}, {("a",): "passed", ("b",): "passed", ("c",): "skipped"}),
    ],
    ids=str,
)
def test_each_slice_gets_its_own_verdict(evaluate, where, expected):
    result = evaluate(UNEVEN, **accuracy(min=0.8, **where))
    assert verdicts(result) == expected
    assert result.status == ("failed" if "failed" in expected.values() else "passed")


def test_min_rows_and_min_positives_count_rows_and_not_weights(evaluate):
    settings = accuracy(min=0.8, slices=["g"], min_rows=4, min_positives=2)
    assert verdicts(evaluate(UNEVEN.with_columns(w=0.001), weight="w", **settings))["c",] == "failed"


@pytest.mark.parametrize("where", ["all", ["g"], {"g": None}], ids=str)
def test_the_missing_slice_is_gated_too(evaluate, where):
    rows = pl.concat([judged(50, 0), judged(1, 1, group=None)])
    assert verdicts(evaluate(rows, **accuracy(min=0.8, slices=where)))[None,] == "failed"


def test_a_slice_is_compared_with_the_baseline_on_that_slice(evaluate):
    rows = pl.concat([judged(5, 5, baseline_wrong=6), judged(9, 1, group="b")])
    result = evaluate(rows, **accuracy(max_degradation=0, slices="all"))
    assert verdicts(result) == {(): "passed", ("a",): "passed", ("b",): "failed"}


@pytest.mark.parametrize(
    ("slicing", "where", "name"),
    [
        ({"column": "age", "bins": [30]}, ["age"], "<30"),
        ({"column": "age", "bins": [30]}, {"age": "<30"}, "<30"),
        ({"column": "day", "every": "1mo"}, ["day"], "2024-01-01"),
        ({"column": "day", "every": "1mo"}, {"day": date(2024, 1, 1)}, "2024-01-01"),
    ],
    ids=str,
)
def test_a_gate_means_the_declared_bins_and_periods(evaluate, slicing, where, name):
    rows = judged(2, 2).with_columns(
        age=pl.Series([20, 25, 30, 40]), day=pl.Series([date(2024, month, 9) for month in (1, 1, 2, 2)])
    )
    assert verdicts(evaluate(rows, **accuracy(min=0.5, slices=where) | {"slices": [slicing]}))[name,] == "failed"


@pytest.mark.parametrize(("cell", "typed"), [("TRUE", True), ("1.0", 1), ("1", "1.0")])
def test_a_slice_may_be_named_in_another_spelling(evaluate, cell, typed):
    assert verdicts(evaluate(judged(9, 1, group=cell), **accuracy(min=0.5, slices={"g": typed}))) == {(cell,): "passed"}


@pytest.mark.parametrize(("good", "bad"), [("NO", "no"), ("no", "NO"), ("1", "1.0")])
def test_the_exact_spelling_wins_where_the_data_have_both(evaluate, good, bad):
    rows = groups(**{good: (9, 1), bad: (1, 9)}, other=(9, 1))
    assert verdicts(evaluate(rows, **accuracy(min=0.5, slices={"g": bad}))) == {(bad,): "failed"}
    waiver = {"slice": {"g": good}, "reason": "known", "until": date.max}
    assert evaluate(rows, **accuracy(min=0.5, slices=["g"], waivers=[waiver])).status == "failed"


STORES = groups(**{f"s{index}": (1, 9) if index < 2 else (10, 0) for index in range(10)})


@pytest.mark.parametrize(("share", "status", "of_run"), [("20%", "warned", "passed"), (0.19, "failed", "failed")])
def test_a_share_of_the_slices_may_fail(evaluate, share, status, of_run):
    result = evaluate(STORES, **accuracy(min=0.8, slices="all", max_failed_share=share))
    assert (result.status, verdicts(result)["s0",]) == (of_run, status)
    assert "2 of 10 slices fail" in result.gates[1].message


def test_the_whole_dataset_is_not_among_the_slices_that_may_fail(evaluate):
    result = evaluate(STORES, **accuracy(min=0.9, slices="all", max_failed_share="50%"))
    assert (result.status, verdicts(result)[()]) == ("failed", "failed")


def test_skipped_slices_do_not_dilute_the_failed_share(evaluate):
    rows = groups(a=(1, 9), b=(10, 0), c=(2, 0), d=(2, 0))
    assert evaluate(rows, **accuracy(min=0.8, slices=["g"], min_rows=5, max_failed_share="25%")).status == "failed"


UNTIL = date(2030, 6, 30)


def waived(slice, day, **gate):
    waivers = [{"slice": slice, "reason": "too few labels", "until": UNTIL}]
    evaluation = {"dataset": "main", "target": "y", **accuracy(waivers=waivers, **gate)}
    config = {"name": "test", "evaluations": {"e": evaluation}}
    return evalflow.run(config, data={"main": UNEVEN}, run_date=day).evaluations[0]


def test_a_waiver_holds_up_to_and_including_its_date():
    result = waived({"g": "c"}, UNTIL, min=0.8, slices=["g"])
    assert (result.status, verdicts(result)["c",]) == ("passed", "waived")
    assert "too few labels" in result.gates[-1].message


def test_a_waiver_ends():
    result = waived({"g": "c"}, UNTIL + timedelta(days=1), min=0.8, slices=["g"])
    assert result.status == "failed" and "ended on 2030-06-30" in result.gates[-1].message


@pytest.mark.parametrize(("slice", "key"), [({"g": "c"}, ("c",)), ({}, ()), ({"g": "a"}, ("a",))])
def test_a_waiver_excuses_its_own_failure_only(slice, key):
    expected = {(): "failed", ("a",): "passed", ("b",): "failed", ("c",): "failed"}
    expected[key] = expected[key].replace("failed", "waived")
    assert verdicts(waived(slice, UNTIL, min=0.99, slices="all")) == expected


def test_no_waiver_excuses_a_gate_that_checked_nothing():
    assert waived({}, UNTIL, min=0.8, min_rows=1000).status == "failed"


def test_crossed_columns_may_be_named_in_any_order():
    rows = {"y": [1.0, 2.0], "p": [1.0, 3.0], "a": ["x", "x"], "b": ["u", "v"]}
    gates = [{"metric": "mae", "max": 0.5, "slices": each} for each in ([["a", "b"]], {"b": "v", "a": "x"})]
    result = helpers.evaluate(rows, task="regression", models={"m": "p"}, gates=gates)
    assert [each.status for each in result.gates] == ["passed", "failed", "failed"]


def test_all_slices_where_none_are_declared_is_pointed_out():
    gates = [{"metric": "mae", "max": 1, "slices": "all"}]
    result = helpers.evaluate({"y": [1.0, 2.0], "p": [1.0, 3.0]}, task="regression", models={"m": "p"}, gates=gates)
    assert result.gates[0].name == "mae at most 1"
    assert helpers.findings(result)["no_slices_declared"].prominent


@pytest.mark.parametrize(("slices", "is_named"), [(["region"], True), (["region", ["store"]], False)])
def test_series_that_all_slices_leave_out_are_pointed_out(slices, is_named):
    rows = {"y": [1.0, 2.0, 3.0, 5.0], "p": [1.0] * 4, "store": [1, 1, 2, 2], "region": ["north"] * 4}
    keys = {"task": "forecast", "series": "store", "models": {"m": "p"}, "metrics": ["mae"], "slices": slices}
    result = helpers.evaluate(rows, **keys, gates=[{"metric": "mae", "max": 9, "slices": "all"}])
    assert ("series_not_gated" in helpers.findings(result)) == is_named


def test_slices_that_differ_only_in_spelling_are_pointed_out():
    rows = {"y": [1.0, 2.0], "p": [1.0, 3.0], "s": ["north", "North"]}
    result = helpers.evaluate(rows, task="regression", models={"m": "p"}, slices=["s"])
    assert "'North', 'north'" in helpers.findings(result)["slices_alike"].message
