"""A training dataset's classes are numbered as the scored rows' are."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import special
from sklearn.metrics import accuracy_score, log_loss
from sklearn.naive_bayes import GaussianNB

from tests.fitting.support import assert_matches, evaluate

ON_TRAINING = {"cross_validation": {"train": "before"}}
SPELLINGS = {
    "0 and 1": pl.col("y"),
    "booleans": pl.col("y") == 1,
    "true and false as text": (pl.col("y") == 1).cast(pl.String),
}


@pytest.mark.parametrize("only_in_training", ["a", "b", "c"])
def test_a_class_that_only_the_training_rows_hold(only_in_training):
    generator = np.random.default_rng(0)
    position = generator.integers(0, 3, 600)
    rows = pl.DataFrame({"x": position + generator.normal(0, 0.6, 600), "y": np.array(["a", "b", "c"])[position]})
    training = rows.head(300)
    scored = rows.tail(300).filter(pl.col("y") != only_in_training)

    reference = GaussianNB().fit(training[["x"]].to_numpy(), training["y"])
    predicted = reference.predict(scored[["x"]].to_numpy())
    probabilities = reference.predict_proba(scored[["x"]].to_numpy())
    assert only_in_training in predicted
    expected = {
        "accuracy": accuracy_score(scored["y"], predicted),
        "log_loss": log_loss(scored["y"], probabilities, labels=reference.classes_),
    }

    model = {"estimator": "sklearn.naive_bayes.GaussianNB", "features": ["x"]}
    found = evaluate(scored, model, task="multiclass", metrics=[*expected], others={"before": training}, **ON_TRAINING)
    assert_matches(found, expected)


@pytest.mark.parametrize("positive", [None, 0], ids=["1 is positive", "0 is positive"])
@pytest.mark.parametrize("in_training", SPELLINGS)
@pytest.mark.parametrize("in_scored", SPELLINGS)
def test_a_binary_target_may_be_spelled_differently_in_the_two_datasets(in_scored, in_training, positive):
    generator = np.random.default_rng(0)
    x = generator.normal(size=400)
    y = generator.binomial(1, special.expit(2 * x - 1))
    rows = pl.DataFrame({"x": x, "y": y})
    training = rows.head(200).with_columns(SPELLINGS[in_training])
    scored = rows.tail(200).with_columns(SPELLINGS[in_scored])

    is_positive = y if positive is None else 1 - y
    reference = sm.Logit(is_positive[:200], sm.add_constant(x[:200])).fit(disp=False)
    expected = {
        "fit.coefficient(term=x)": reference.params[1],
        "log_loss": log_loss(is_positive[200:], reference.predict(sm.add_constant(x[200:]))),
    }

    keys = {} if positive is None else {"positive": scored["y"].min()}
    model = {"fit": "logistic", "features": ["x"]}
    found = evaluate(
        scored, model, task="binary", metrics=["log_loss"], others={"before": training}, **ON_TRAINING, **keys
    )
    assert_matches(found, expected)
