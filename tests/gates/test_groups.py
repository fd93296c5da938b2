import numpy as np
import polars as pl
import pytest
from statsmodels.stats.proportion import confint_proportions_2indep

from benchmarks.uncertainty.choices import groups_on_the_bound
from tests.gates.support import accuracy, errors, groups
from tests.helpers import evaluate, findings


def judge(rows, **gate):
    return evaluate(rows, **accuracy(slices=["g"], **gate))


@pytest.mark.parametrize(("bound", "status"), [(0.8, "passed"), ("80%", "passed"), (0.8001, "failed")])
def test_the_ratio_is_of_the_lowest_to_the_highest(bound, status):
    (verdict,) = judge(groups(a=(72, 28), b=(90, 10), c=(80, 20)), min_ratio=bound).gates
    assert (verdict.status, verdict.kind, verdict.value) == (status, "min_ratio", pytest.approx(72 / 90))
    assert "0.72 for g=a, 0.9 for g=b" in verdict.message


@pytest.mark.parametrize("named", ["c", {"g": "c"}], ids=str)
def test_a_named_slice_takes_the_place_of_the_highest(named):
    rows = groups(a=(72, 28), b=(95, 5), c=(80, 20))
    assert judge(rows, min_ratio=0.85, relative_to=named).gates[0].value == pytest.approx(72 / 80)
    assert judge(rows, max_gap=0.1, relative_to=named).gates[0].value == pytest.approx(0.15)


def test_groups_may_be_above_the_named_one():
    (verdict,) = judge(groups(a=(500, 500), b=(900, 100)), min_ratio=0.8, relative_to="a", mode="strict").gates
    assert (verdict.status, verdict.value) == ("passed", pytest.approx(1.8))


@pytest.mark.parametrize(
    ("counts", "gate", "cause"),
    [
        ({"north": (9, 1), "b": (9, 1)}, {"relative_to": "nroth"}, "Did you mean 'g=north'"),
        ({"a": (2, 0), "b": (9, 1), "c": (9, 1)}, {"relative_to": "a", "min_rows": 5}, "too small"),
        ({"a": (0, 10), "b": (0, 10)}, {}, "is 0 in every slice"),
        ({"a": (9, 1)}, {}, "Fewer than two"),
    ],
)
@pytest.mark.parametrize("mode", ["point", "strict", "lenient"])
def test_a_ratio_that_cannot_be_taken_fails(counts, gate, cause, mode):
    result = judge(groups(**counts), min_ratio=0.8, mode=mode, **gate)
    assert result.status == "failed" and cause in result.gates[-1].message


def test_negative_values_have_no_ratio():
    rows = {"y": [0, 0, 0, 0], "old": [1, 1, 1, 1], "new": [-1, -1.2, -5, -5.2], "g": list("aabb")}
    result = evaluate(rows, **errors("bias", min_ratio=0.8, slices=["g"]))
    assert result.status == "failed" and "negative" in result.gates[0].message


@pytest.mark.parametrize(("kind", "compare"), [("min_ratio", "ratio"), ("max_gap", "diff")])
def test_the_proving_limit_of_two_groups_is_near_the_score_interval(kind, compare):
    (verdict,) = judge(groups(a=(400, 600), b=(500, 500)), mode="strict", **{kind: 0.5}).gates
    low, _ = confint_proportions_2indep(400, 1000, 500, 1000, method="score", compare=compare)
    assert (verdict.low if kind == "min_ratio" else -verdict.high) == pytest.approx(low, abs=0.003)


@pytest.mark.parametrize("bound", [{"min_ratio": 0.8}, {"max_gap": 0.15}], ids=str)
def test_a_small_group_fails_strict_passes_lenient_and_is_named(bound):
    rows = groups(a=(800, 200), b=(790, 210), tiny=(4, 1))
    strict, lenient = (judge(rows, mode=mode, **bound) for mode in ("strict", "lenient"))
    assert (strict.status, lenient.status) == ("failed", "passed")
    assert findings(lenient)["groups_too_small"].message.endswith(": g=tiny (5 rows).")
    assert findings(lenient)["groups_too_small"].prominent
    assert [row[-1] for row in lenient.figures[0].rows] == ["", "", "too small to judge"]
    left_out = judge(rows, mode="strict", min_rows=30, **bound)
    assert left_out.status == "passed" and "g=tiny" in findings(left_out)["groups_too_small"].message


def test_a_small_group_at_the_top_hides_no_breach_among_the_others():
    assert judge(groups(a=(800, 200), b=(500, 500), tiny=(3, 0)), min_ratio=0.8, mode="lenient").status == "failed"


@pytest.mark.parametrize("bound", [{"min_ratio": 0.8}, {"max_gap": 0.2}], ids=str)
def test_one_huge_error_hides_no_breach(bound):
    random = np.random.default_rng(0)
    error = np.concatenate([random.normal(0, 1, 1000), random.normal(0, 3, 1000)])
    error[-1] = 1e5
    rows = {"y": np.zeros(2000), "old": np.ones(2000), "new": error, "g": np.repeat(["a", "b"], 1000)}
    assert evaluate(rows, **errors("mae", slices=["g"], mode="lenient", **bound)).status == "failed"


def test_groups_that_compete_in_a_cluster_get_the_wider_interval():
    """One of two applicants gets each vacancy, so the gap is 2p − 1, with twice the standard error of p."""
    first_wins = np.arange(900) < 450
    rows = pl.DataFrame({"vacancy": np.tile(np.arange(900), 2), "g": np.repeat(["a", "b"], 900)})
    rows = rows.with_columns(y=pl.col("vacancy") % 2, m=np.concatenate([first_wins, ~first_wins]))
    gate = {"metric": "selection_rate", "max_gap": 0.5, "slices": ["g"], "mode": "strict"}
    (verdict,) = evaluate(rows, task="binary", models={"m": "m"}, cluster="vacancy", gates=[gate]).gates
    assert verdict.high == pytest.approx(1.96 * 2 * np.sqrt(0.25 / 900), rel=0.1)


@pytest.mark.parametrize(("count", "low"), [(2, 1), (10, 5)])
def test_groups_on_the_bound_are_seldom_passed_or_blocked(count, low):
    assert np.max(list(groups_on_the_bound(count, low, 200, runs=60).values())) <= 0.05


@pytest.mark.parametrize("bound", [{"min_ratio": 0.8}, {"max_gap": 0.1}, {"min": 0.8}], ids=str)
def test_a_lenient_gate_by_the_cluster_could_show_no_breach_and_so_fails(bound):
    rows = groups(a=(900, 100), b=(200, 800))
    result = evaluate(rows, cluster="g", **accuracy(slices=["g"], mode="lenient", **bound))
    assert result.status == "failed" and "single row or cluster" in result.gates[-1].message


def test_equal_groups_are_named_as_two():
    (verdict,) = judge(groups(a=(90, 10), b=(90, 10)), min_ratio=0.8).gates
    assert "0.9 for g=a, 0.9 for g=b" in verdict.message
