"""Public data, with values from R and scikit-learn. Each JSON file in tests/data gives its source."""

import json

import pytest

from tests.helpers import DATA, evaluate, value

PAIR = {"champion": "champion", "candidate": "candidate"}
CASES = {
    "votes": {"task": "binary", "target": "vote", "positive": "dole", "models": PAIR, "slices": ["education"]},
    "life_expectancy": {
        "task": "regression",
        "target": "life_exp",
        "models": {
            "champion": {"prediction": "champion", "n_features": 1},
            "candidate": {"prediction": "candidate", "n_features": 3},
        },
        "slices": ["continent"],
    },
    "job_classes": {
        "task": "multiclass",
        "target": "job_class",
        "models": {"lda": {"probabilities": "p_{class}"}},
        "slices": ["resample"],
    },
}


@pytest.mark.parametrize("name", CASES)
def test_values_equal_the_reference(name):
    reference, settings = json.loads((DATA / f"{name}.json").read_text()), CASES[name]
    for group, expected in reference["values"].items():
        model, _, part = group.partition(" ")
        weight = {"weight": "population"} if part == "weighted" else {}
        where = {settings["slices"][0]: part} if part and not weight else {}
        result = evaluate(DATA / f"{name}.csv", metrics=list(expected), **settings, **weight)
        found = {metric: value(result, metric, model, **where) for metric in expected}
        assert found == pytest.approx(expected, rel=reference["tolerance"]), group
