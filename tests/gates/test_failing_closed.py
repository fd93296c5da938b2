"""What a gate could not check counts against the model."""

import polars as pl
import pytest

import evalflow
from evalflow.errors import ConfigError
from tests.gates.support import accuracy, errors, groups, judged
from tests.helpers import verdicts

CONSTANT = {"y": [1, 1], "old": [1, 2], "new": [1, 3]}


@pytest.mark.parametrize("bound", [{"min": 0}, {"max": 1}, {"max_degradation": 9}, {"min_improvement": 0}], ids=str)
@pytest.mark.parametrize("mode", ["point", "strict", "lenient"])
@pytest.mark.parametrize("on_undefined", ["fail", "skip"])
def test_an_undefined_value_fails(evaluate, bound, mode, on_undefined):
    result = evaluate(CONSTANT, **errors("r2", mode=mode, on_undefined=on_undefined, **bound))
    assert result.status == "failed"
    assert "the target is constant" in result.gates[0].message


def test_an_undefined_baseline_fails_a_comparison_only(evaluate):
    rows = {"y": [1, 0], "old": [0, 0], "new": [1, 0], "g": ["a", "a"]}
    (verdict,) = evaluate(rows, **accuracy(metric="precision", max_degradation=0.5)).gates
    assert verdict.status == "failed" and "undefined for old" in verdict.message
    assert evaluate(rows, **accuracy(metric="precision", min=0.5)).status == "passed"


ONE_CLASS_IN_B = pl.concat([judged(40, 0), judged(10, 0, group="b").filter(y=0)])


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({}, "failed"),
        ({"mode": "strict"}, "failed"),
        ({"on_undefined": "skip"}, "skipped"),
        ({"mode": "lenient"}, "skipped"),
    ],
)
def test_a_slice_that_leaves_both_models_undefined(evaluate, options, status):
    result = evaluate(ONE_CLASS_IN_B, **accuracy(metric="recall", min=0.5, slices=["g"], **options))
    assert verdicts(result) == {("a",): "passed", ("b",): status}


def test_lenient_does_not_excuse_a_value_that_only_the_candidate_lacks(evaluate):
    rows = pl.concat([judged(40, 0), judged(40, 0, group="b").with_columns(new=pl.lit(0, pl.Int64))])
    result = evaluate(rows, **accuracy(metric="precision", max_degradation=0.1, slices=["g"], mode="lenient"))
    assert verdicts(result) == {("a",): "passed", ("b",): "failed"}


def test_an_undefined_slice_fails_a_gap(evaluate):
    rows = pl.concat([ONE_CLASS_IN_B, judged(10, 0, group="c")])
    assert evaluate(rows, **accuracy(metric="recall", max_gap=0.5, slices=["g"])).status == "failed"


@pytest.mark.parametrize("extra", [{}, {"on_undefined": "skip"}, {"min_rows": 5}, {"mode": "lenient"}], ids=str)
def test_an_absent_slice_fails(evaluate, extra):
    result = evaluate(groups(north=(9, 1)), **accuracy(min=0.5, slices={"g": "nroth"}, **extra))
    assert verdicts(result) == {("nroth",): "failed"}
    assert "Did you mean 'g=north'" in result.gates[0].message


def test_an_absent_class_fails(evaluate):
    gate = {"metric": "recall(class=kat)", "min": 0}
    result = evaluate({"y": ["cat", "dog"], "p": ["cat", "dog"]}, task="multiclass", models={"m": "p"}, gates=[gate])
    assert result.status == "failed" and result.gates[0].message.endswith("Did you mean 'cat'?")


@pytest.mark.parametrize("where", [{}, {"slices": "all"}, {"slices": ["g"]}, {"slices": {"g": "a"}}], ids=str)
def test_a_gate_that_skipped_everything_fails(evaluate, where):
    result = evaluate(groups(a=(9, 1), b=(9, 1)), **accuracy(min=0.5, min_rows=100, **where))
    assert result.status == "failed" and "checked nothing" in result.gates[-1].message


@pytest.mark.parametrize("bounds", [{"max_gap": 0.5}, {"max_gap": 0.5, "min": 0.5}], ids=str)
def test_a_gap_needs_two_slices(evaluate, bounds):
    result = evaluate(groups(a=(9, 1)), **accuracy(slices=["g"], **bounds))
    assert result.status == "failed" and "Fewer than two slices" in result.gates[-1].message


@pytest.mark.parametrize("where", [{}, {"slices": "all"}], ids=str)
def test_a_gap_without_a_slicing_is_refused(evaluate, where):
    with pytest.raises(ConfigError, match="slic"):
        evaluate(groups(a=(9, 1)), **accuracy(min=0.5, max_gap=0.1, **where) | {"slices": []})


CONFIG = """\
datasets: {rows: rows.csv}
evaluations:
  release:
    task: binary
    target: y
    models: {old: old, new: new}
    baseline: old
"""


def run_text(folder, text):
    judged(7, 3).write_csv(folder / "rows.csv")
    (folder / "gate.yaml").write_text(text)
    return evalflow.run(folder / "gate.yaml")


@pytest.mark.parametrize(
    "gates",
    [
        "[]",
        "",
        "[{metric: accuracy}]",
        "[{metric: accuracy, mni: 0.9}]",
        "[{metric: accuracy, min: }]",
        "[{metric: accuracy, max: 1, min: }]",
        "[{metric: accuracy, min: .nan}]",
        "[{metric: accuracy, min: no}]",
        "[{metric: accuracy, min: 80}]",
        "[{metric: accuracy, max: 80}]",
        "[{metric: accuracy, min: 0.5, models: []}]",
        "[{metric: accuracy, min: 0.5, models: [nwe]}]",
        "[{metric: accuracy, min: 0.5, slices: []}]",
        "[{metric: accuracy, max_degradation: 0.1, models: [old]}]",
        "[{metric: hosmer_lemeshow_p, min: 0.05, mode: strict}]",
        "[{metric: ece, max: 0.05, mode: lenient}]",
        "[{metric: ece, max_gap: 0.05, slices: [g], mode: strict}]",
    ],
)
def test_a_gate_that_could_mislead_is_a_config_error_with_its_line(tmp_path, gates):
    with pytest.raises(ConfigError, match=r"gate\.yaml\W+(line )?8"):
        run_text(tmp_path, f"{CONFIG}    gates: {gates}\n")


def test_a_second_list_of_gates_does_not_replace_the_first(tmp_path):
    with pytest.raises(ConfigError, match=r"gate\.yaml\W+(line )?9"):
        run_text(tmp_path, CONFIG + "".join(f"    gates: [{{metric: accuracy, min: {each}}}]\n" for each in (0.9, 0.1)))


def test_a_model_cannot_be_its_own_baseline(tmp_path):
    with pytest.raises(ConfigError, match="old"):
        run_text(tmp_path, CONFIG.replace("new: new", "new: old"))


def test_a_policy_file_brings_in_gates(tmp_path):
    (tmp_path / "policy.yaml").write_text("- {metric: accuracy, min: 0.9}\n")
    result = run_text(tmp_path, CONFIG + "    gates: [{include: policy.yaml}, {metric: accuracy, min: 0.5}]\n")
    assert (result.status, result.gates["status"].to_list()) == ("failed", ["failed", "passed"])


def test_a_cost_without_any_price_is_refused(evaluate):
    with pytest.raises(ConfigError, match="cost"):
        evaluate(judged(1, 9), **accuracy(metric="cost", max=1))


def test_a_gap_over_all_slices_fails_where_none_is_declared(evaluate):
    gate = {"metric": "mae", "max": 99, "max_gap": 1, "slices": "all"}
    rows, models = {"y": [1, 2, 3, 5] * 5, "x": range(20)}, {"m": {"fit": "ols", "features": ["x"]}}
    result = evaluate(rows, task="regression", models=models, gates=[gate])
    assert result.status == "failed" and "no gap" in result.gates[-1].message
