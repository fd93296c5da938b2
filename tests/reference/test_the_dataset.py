"""The key `reference`: how that dataset is read, checked and recorded."""

import polars as pl
import pytest

import evalflow
from evalflow.errors import ConfigError, DataError
from tests.helpers import evaluate, value

TODAY = {"y": [0, 1, 1, 0], "p": [0.2, 0.9, 0.4, 0.1]}
USUAL = {"y": [0, 1, 1, 0, 1], "p": [0.3, 0.8, 0.7, 0.6, 0.9]}
BINARY = {"task": "binary", "models": {"m": "p"}, "metrics": ["accuracy"], "reference": "usual"}


def saved(folder, usual=USUAL, **dataset):
    pl.DataFrame(TODAY).write_csv(folder / "today.csv")
    pl.DataFrame(usual).write_csv(folder / "usual.csv")
    datasets = {"today": folder / "today.csv", "usual": {"path": folder / "usual.csv", **dataset}}
    return {"datasets": datasets, "evaluations": {"e": {**BINARY, "target": "y"}}}


def test_the_other_dataset_is_evaluated_and_both_are_recorded(tmp_path):
    result = evalflow.run(saved(tmp_path))
    (evaluation,) = result.evaluations
    assert (evaluation.dataset, evaluation.reference, value(evaluation, "accuracy")) == ("today", "usual", 0.75)
    assert {each.name: each.rows for each in result.provenance.datasets} == {"today": 4, "usual": 5}


@pytest.mark.parametrize(
    ("today", "usual", "message"),
    [
        (TODAY, USUAL | {"p": [0.3, None, 0.7, 0.6, 0.9]}, "reference dataset 'usual': Column 'p' has no value"),
        (TODAY, {"y": USUAL["y"], "q": USUAL["p"]}, "reference dataset 'usual'.*'p'"),
        (TODAY | {"p": [20, 90, 40, 10]}, USUAL, "holds probabilities in the reference"),
        (TODAY, USUAL | {"p": [0, 1, 1, 1, 1]}, "holds labels in the reference"),
    ],
)
def test_rows_that_are_refused(today, usual, message):
    with pytest.raises(DataError, match=message):
        evaluate(today, others={"usual": usual}, **BINARY)


def test_the_reference_is_not_blamed_for_a_missing_dataset(tmp_path):
    config = saved(tmp_path)
    (tmp_path / "today.csv").unlink()
    with pytest.raises(DataError, match=r"^There is no data file"):
        evalflow.run(config)


def test_scores_may_leave_the_range_of_probabilities():
    keys = BINARY | {"models": {"m": {"score": "p"}}, "metrics": ["roc_auc"]}
    today = TODAY | {"p": [0.2, 1.1, 0.4, 0.5]}
    assert value(evaluate(today, others={"usual": USUAL}, **keys), "roc_auc") == 0.75
    with pytest.raises(DataError, match="not probabilities"):
        evaluate(today, others={"usual": USUAL}, **keys | {"metrics": ["brier"]})


def test_configs_that_are_refused():
    with pytest.raises(ConfigError, match="This is the dataset that is evaluated"):
        evaluate(TODAY, **BINARY | {"reference": "main"})
    with pytest.raises(ConfigError, match="one and the same on both datasets"):
        evaluate(TODAY, others={"usual": USUAL}, **BINARY | {"models": {"m": {"fit": "logistic", "features": ["p"]}}})


def test_the_reference_may_hold_the_labels_that_the_dataset_looks_up():
    others = {"usual": USUAL, "labels": {"id": [1, 2, 3, 4], "y": TODAY["y"]}}
    rows = {"id": [1, 2, 3, 4], "p": TODAY["p"]}
    evaluation = evaluate(rows, others=others, id="id", target={"column": "y", "dataset": "labels"}, **BINARY)
    assert value(evaluation, "accuracy") == 0.75


def test_a_change_to_the_reference_fails_gates_against_earlier_runs(tmp_path):
    def run(new_baseline=False, **dataset):
        config = saved(tmp_path, **dataset) | {"history": tmp_path / "history.sqlite"}
        config["evaluations"]["e"]["gates"] = [{"metric": "accuracy", "max_degradation": 0.1, "against": "pinned"}]
        return evalflow.run(config, new_baseline=new_baseline)

    run(new_baseline=True)
    assert run().status == "passed"
    changed = run(filter="p > 0.5")
    assert changed.status == "failed"
    assert "`filter` of the `reference` changed" in changed.gates["message"][0]
