"""What each bound lets through, and what it says."""

import pytest

from evalflow.errors import ConfigError
from tests.gates.support import accuracy, errors, groups, judged
from tests.helpers import findings, value, verdicts


@pytest.mark.parametrize(
    ("bounds", "status"),
    [
        ({"min": 0.7}, "passed"),
        ({"min": 0.7000001}, "failed"),
        ({"max": 0.7}, "passed"),
        ({"max": 0.6999999}, "failed"),
        ({"min": 0.6, "max": 0.8}, "passed"),
        ({"min": 0.5, "max": 0.6}, "failed"),
        ({"max_degradation": 0.1}, "passed"),  # despite 0.10000000000000009
        ({"max_degradation": 0.0999}, "failed"),
        ({"max_degradation": 0}, "failed"),
        ({"max_degradation": "12.5%"}, "passed"),
        ({"max_degradation": "12.4%"}, "failed"),
        ({"min_improvement": 0}, "failed"),
        ({"min": 0.5, "max_degradation": 0.05}, "failed"),
        ({"min": 0.9, "max_degradation": 0.5}, "failed"),
    ],
    ids=str,
)
def test_accuracy_falls_from_8_to_7_of_10(evaluate, bounds, status):
    result = evaluate(judged(7, 3, baseline_wrong=2), **accuracy(**bounds))
    assert (result.status, verdicts(result)) == (status, {(): status})


@pytest.mark.parametrize(
    ("bounds", "status"),
    [
        ({"min_improvement": 1}, "passed"),
        ({"min_improvement": 1.01}, "failed"),
        ({"min_improvement": "25%"}, "passed"),
        ({"min_improvement": "26%"}, "failed"),
        ({"max_degradation": 0}, "passed"),
    ],
    ids=str,
)
def test_a_lower_error_is_an_improvement(evaluate, bounds, status):
    assert evaluate({"y": [0, 0], "old": [4, 4], "new": [3, 3]}, **errors("mae", **bounds)).status == status


REVERSED = {"y": [1, 2, 3], "old": [2, 2, 1.5], "new": [3, 2, 1]}  # r2 −0.625 and −3


def test_zero_is_a_bound(evaluate):
    assert evaluate(REVERSED, **errors("r2", min=0)).status == "failed"
    assert evaluate(REVERSED, **errors("mae", max=0)).status == "failed"


@pytest.mark.parametrize(("share", "status"), [("10%", "failed"), ("379%", "failed"), ("380%", "passed")])
def test_a_percentage_is_of_the_baseline_s_absolute_value(evaluate, share, status):
    assert evaluate(REVERSED, **errors("r2", max_degradation=share)).status == status


def test_a_percentage_of_zero_is_zero(evaluate):
    assert (
        evaluate({"y": [1, 2], "old": [1, 2], "new": [2, 3]}, **errors("mae", max_degradation="5%")).status == "failed"
    )


def test_rounding_excuses_nothing_among_tiny_numbers(evaluate):
    rows = {"y": [0, 0], "old": [1e-10] * 2, "new": [2e-10] * 2}
    assert evaluate(rows, **errors("mse", max_degradation="5%")).status == "failed"


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [(1, -1.4, "passed"), (1, -2, "failed"), (-1, 2, "failed"), (-3, 0, "passed"), (3, 0, "passed")],
)
def test_worse_means_further_from_an_ideal_value(evaluate, old, new, status):
    rows = {"y": [0, 0], "old": [old] * 2, "new": [new] * 2}
    assert evaluate(rows, **errors("bias", max_degradation=0.5)).status == status


def test_a_metric_without_a_direction_cannot_degrade(evaluate):
    with pytest.raises(ConfigError, match="selection_rate"):
        evaluate(judged(7, 3), **accuracy(metric="selection_rate", max_degradation=0.1))


def test_a_near_miss_is_not_printed_as_the_bound(evaluate):
    (verdict,) = evaluate({"y": [0], "old": [1], "new": [0.79996]}, **errors("mae", min=0.8)).gates
    assert verdict.status == "failed"
    assert verdict.message == "mae is 0.79996, below the minimum 0.8."


def test_a_comparison_gives_both_values_and_the_bound(evaluate):
    settings = accuracy(max_degradation="5%") | {"intervals": False}
    (verdict,) = evaluate(judged(7, 3, baseline_wrong=2), **settings).gates
    assert verdict.message == "accuracy is 0.7 against 0.8 for old: worse by 0.1; it may be worse by at most 0.04 (5%)."
    assert (verdict.value, verdict.bound, verdict.margin) == pytest.approx((0.1, 0.04, -0.06))


def test_a_gate_s_metric_is_reported_though_metrics_omits_it(evaluate):
    assert value(evaluate(judged(7, 3), **accuracy(min=0.5)), "accuracy", "new") == 0.7


@pytest.mark.parametrize(
    ("models", "expected"), [({}, {"new": "passed"}), ({"models": ["old", "new"]}, {"old": "failed", "new": "passed"})]
)
def test_a_gate_spares_the_baseline_unless_it_is_named(evaluate, models, expected):
    result = evaluate(judged(9, 1, baseline_wrong=5), **accuracy(min=0.8, **models))
    assert {each.model: each.status for each in result.gates} == expected


def test_a_warning_does_not_block(evaluate):
    result = evaluate(judged(7, 3), **accuracy(min=0.9, severity="warn", name="floor"))
    assert (result.status, verdicts(result), result.gates[0].name) == ("passed", {(): "warned"}, "floor")


def test_an_evaluation_without_gates_is_ungated(evaluate):
    assert evaluate(judged(7, 3), task="binary", models={"m": "new"}).status == "ungated"


def test_gates_that_read_alike_get_names_of_their_own(evaluate):
    gates = [{"metric": "accuracy", "min": 0.5}, {"metric": "accuracy", "min": 0.5, "mode": "strict"}]
    assert len({each.name for each in evaluate(judged(7, 3), **accuracy() | {"gates": gates}).gates}) == 2


def test_identical_predictions_get_a_prominent_notice(evaluate):
    assert findings(evaluate(judged(7, 3, baseline_wrong=3), **accuracy(min=0.5)))["identical_predictions"].prominent
    assert "identical_predictions" not in findings(evaluate(judged(7, 3, baseline_wrong=2), **accuracy(min=0.5)))


@pytest.mark.parametrize(("bound", "status"), [(0.3, "passed"), (0.29, "failed")])
def test_the_gap_is_between_the_best_and_the_worst_slice(evaluate, bound, status):
    (verdict,) = evaluate(groups(a=(8, 2), b=(10, 0), c=(7, 3)), **accuracy(max_gap=bound, slices=["g"])).gates
    assert (verdict.status, verdict.value) == (status, pytest.approx(0.3))
    assert "0.7 for g=c, 1 for g=b" in verdict.message


def test_a_gap_leaves_out_and_lists_small_slices(evaluate):
    result = evaluate(groups(a=(8, 2), b=(9, 1), c=(0, 2)), **accuracy(max_gap=0.1, slices="all", min_rows=5))
    assert verdicts(result) == {("c",): "skipped", (): "passed"}


def test_each_slicing_has_its_own_gap(evaluate):
    rows = groups(a=(10, 0), b=(6, 4)).with_columns(h="y")
    result = evaluate(rows, **accuracy(max_gap=0.1, slices=["g", "h"]))
    assert [(each.status, each.value) for each in result.gates] == [("failed", pytest.approx(0.4)), ("passed", 0)]


def test_a_star_gates_each_class(evaluate):
    gate = {"metric": "recall(class=*)", "min": 0.6}
    result = evaluate({"y": list("aabbc"), "p": list("aabac")}, task="multiclass", models={"m": "p"}, gates=[gate])
    statuses = {each.metric: each.status for each in result.gates}
    assert statuses == {"recall(class=a)": "passed", "recall(class=b)": "failed", "recall(class=c)": "passed"}


def test_a_model_that_names_the_target_gets_a_prominent_notice(evaluate):
    assert findings(evaluate(judged(7, 3), task="binary", models={"m": "y"}))["target_as_prediction"].prominent


def test_rounding_is_no_change(evaluate):
    (verdict,) = evaluate({"y": [0], "old": [0.3], "new": [0.1 + 0.2]}, **errors("mae", max_degradation=0.1)).gates
    assert "no change" in verdict.message
