import subprocess
import sys
from typing import ClassVar

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import accuracy_score, log_loss, mean_absolute_error
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB

from evalflow.errors import ConfigError, EvalflowError
from tests.fitting.support import BIRDS, by_fold, evaluate, values
from tests.helpers import ROOT, findings

ROWS = BIRDS.with_row_index("row").with_columns(fold=pl.col("row") % 4, day=pl.col("row") * 7 % 111)
SIZE = ["flipper_length_mm", "bill_depth_mm"]
OLS = {"fit": "ols", "features": SIZE}
MASS = {"target": "body_mass_g"}
BY_COLUMN = {"cross_validation": {"column": "fold"}}


def by_hand(estimator, target, **options):
    return cross_val_predict(
        estimator, ROWS[SIZE].to_numpy(), ROWS[target], cv=PredefinedSplit(ROWS["fold"]), **options
    )


class Spy:
    """Notes the first feature of the rows that it is trained on and asked about."""

    seen: ClassVar[list] = []

    def fit(self, features, target):
        assert not hasattr(self, "trained"), "an estimator is used for one fold only"
        self.trained = set(features[:, 0])

    def predict(self, features):
        self.seen.append((self.trained, set(features[:, 0])))
        return np.zeros(len(features))


def spy_on(column, models=("m",), **keys):
    Spy.seen.clear()
    spy = {"estimator": f"{__name__}.Spy", "features": [column]}
    evaluate(ROWS, models=dict.fromkeys(models, spy), **MASS, **keys)
    return list(Spy.seen)


def test_models_share_the_folds_and_never_train_on_what_they_score():
    seen = spy_on("row", models=("a", "b"))
    assert len(seen) == 10 and seen[:5] == seen[5:]
    assert all(trained == set(ROWS["row"]) - scored for trained, scored in seen)


def test_a_cluster_is_never_on_both_sides():
    seen = spy_on("day", cluster="day")
    assert len(seen) == 5 and all(not trained & scored for trained, scored in seen)


def test_with_time_training_comes_first():
    seen = spy_on("day", time="day")
    assert len(seen) == 5 and all(max(trained) < min(scored) for trained, scored in seen)


@pytest.mark.parametrize(
    ("model", "reference"),
    [
        (OLS, LinearRegression()),
        ({"estimator": "sklearn.linear_model.Ridge", "params": {"alpha": 500}, "features": SIZE}, Ridge(alpha=500)),
    ],
)
def test_regression_equals_scikit_learns_cross_validation(model, reference):
    found = values(evaluate(ROWS, model, metrics=["mae"], **MASS, **BY_COLUMN))["mae"].value
    assert found == pytest.approx(mean_absolute_error(ROWS["body_mass_g"], by_hand(reference, "body_mass_g")), rel=1e-9)


@pytest.mark.parametrize(
    ("model", "reference", "keys"),
    [
        (
            {"fit": "logistic"},
            LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12),
            {"task": "binary", "target": "sex", "positive": "female"},
        ),
        (
            {"estimator": "sklearn.naive_bayes.GaussianNB"},
            GaussianNB(),
            {"task": "binary", "target": "sex", "positive": "female"},
        ),
        ({"estimator": "sklearn.naive_bayes.GaussianNB"}, GaussianNB(), {"task": "multiclass", "target": "species"}),
    ],
)
def test_classification_equals_scikit_learns_cross_validation(model, reference, keys):
    found = values(evaluate(ROWS, {**model, "features": SIZE}, metrics=["log_loss"], **keys, **BY_COLUMN))["log_loss"]
    expected = log_loss(ROWS[keys["target"]], by_hand(reference, keys["target"], method="predict_proba"))
    assert found.value == pytest.approx(expected, rel=1e-7)


def test_a_classifier_without_probabilities_gives_labels():
    model = {"estimator": "sklearn.linear_model.RidgeClassifier", "features": SIZE}
    found = values(evaluate(ROWS, model, task="multiclass", target="species", **BY_COLUMN))["accuracy"].value
    assert found == pytest.approx(accuracy_score(ROWS["species"], by_hand(RidgeClassifier(), "species")))


@pytest.mark.parametrize("lacking", ["training", "scored"])
def test_a_training_dataset_may_hold_other_classes(lacking):
    training, scored = ROWS.filter(pl.col("fold") > 0), ROWS.filter(fold=0)
    training = training.filter(pl.col("species") != "Adelie") if lacking == "training" else training
    scored = scored.filter(pl.col("species") != "Adelie") if lacking == "scored" else scored
    model = {"estimator": "sklearn.naive_bayes.GaussianNB", "features": SIZE}
    keys = {"task": "multiclass", "target": "species", "cross_validation": {"train": "before"}}
    found = values(evaluate(scored, model, others={"before": training}, **keys))["accuracy"].value
    reference = GaussianNB().fit(training[SIZE].to_numpy(), training["species"])
    assert found == pytest.approx(reference.score(scored[SIZE].to_numpy(), scored["species"]))


def test_an_estimator_gets_the_weights():
    model = {"estimator": "sklearn.linear_model.LinearRegression", "features": SIZE}
    weight = ROWS["day"].to_numpy() + 1.0
    evaluation = evaluate(ROWS.with_columns(w=weight), models={"m": model, "ols": OLS}, weight="w", **MASS, **BY_COLUMN)
    predicted = by_hand(LinearRegression(), "body_mass_g", params={"sample_weight": weight})
    expected = mean_absolute_error(ROWS["body_mass_g"], predicted, sample_weight=weight)
    assert [values(evaluation, name)["mae"].value for name in ("m", "ols")] == pytest.approx([expected] * 2)


def test_a_random_estimator_gives_the_same_result_twice():
    model = {"estimator": "sklearn.tree.ExtraTreeRegressor", "features": [*SIZE, "species"]}
    assert len({values(evaluate(ROWS, model, **MASS))["mae"].value for _ in range(2)}) == 1


@pytest.mark.parametrize(
    ("model", "keys", "error", "message"),
    [
        ({"estimator": "sklearn.linear_model.Rigde"}, {}, ConfigError, "cannot import"),
        ({"estimator": "collections.Counter"}, {}, ConfigError, "no estimator"),
        ({"estimator": "sklearn.linear_model.Ridge", "params": {"alfa": 1}}, {}, ConfigError, "alfa"),
        ({"estimator": "sklearn.linear_model.Ridge", "params": {"alpha": -1}}, {}, EvalflowError, "'m'.*alpha"),
        ({"estimator": "sklearn.neighbors.KNeighborsRegressor"}, {"weight": "day"}, ConfigError, "sample_weight"),
    ],
)
def test_a_bad_estimator_is_named(model, keys, error, message):
    with pytest.raises(error, match=message):
        evaluate(ROWS, {**model, "features": SIZE}, **MASS, **keys)


def test_an_estimators_warning_reaches_the_report():
    model = {"estimator": "sklearn.linear_model.LogisticRegression", "params": {"max_iter": 1}, "features": SIZE}
    assert "estimator_warning" in findings(evaluate(ROWS, model, task="multiclass", target="species"))


def test_an_unseen_level_leaves_only_the_fit():
    model = {"fit": "ols", "features": ["flipper_length_mm", "species"]}
    gates = [{"metric": "mae", "max": 1e9}, {"metric": "fit.r2", "min": 0.5}]
    evaluation = evaluate(ROWS, model, cross_validation={"column": "island"}, gates=gates, **MASS)
    assert "unseen in training: 'Gentoo'" in values(evaluation)["mae"].undefined
    assert [gate.status for gate in evaluation.gates] == ["failed", "passed"]


def test_a_new_group_gets_the_populations_prediction():
    model = {"fit": "multilevel", "features": [], "group": "nest"}
    scored = ROWS.head(3).with_columns(nest=pl.lit("new"), body_mass_g=pl.lit(0.0))
    found = values(evaluate(scored, model, others={"all": ROWS}, cross_validation={"train": "all"}, **MASS))
    assert found["bias"].value == pytest.approx(found["fit.coefficient(term=intercept)"].value)


def test_repeats_do_not_narrow_the_interval():
    once, often = (values(evaluate(ROWS, OLS, cross_validation={"repeats": n}, **MASS))["mae"] for n in (1, 6))
    assert often.rows == once.rows == len(ROWS)
    assert often.high - often.low == pytest.approx(once.high - once.low, rel=0.05)


def test_a_gate_can_apply_to_every_fold():
    worst = max(each.value for each in by_fold(evaluate(ROWS, OLS, **MASS), "mae").values())
    gates = [{"metric": "mae", "max": worst - 0.01, "slices": ["cv.fold"]}]
    assert sorted(gate.status for gate in evaluate(ROWS, OLS, gates=gates, **MASS).gates) == ["failed"] + ["passed"] * 4


def test_a_fitted_baseline_and_a_column_are_scored_on_the_same_rows():
    # The column is wrong only in the first block of time, which no fold scores.
    data = ROWS.with_columns(guess=pl.col("body_mass_g") + pl.when(pl.col("day") < 21).then(1e5).otherwise(10))
    gates = [{"metric": "mae", "min_improvement": "50%", "mode": "strict"}]
    evaluation = evaluate(data, models={"m": "guess", "ols": OLS}, baseline="ols", time="day", gates=gates, **MASS)
    assert values(evaluation)["mae"].value == pytest.approx(10)
    assert evaluation.status == "passed"


def test_scoring_in_sample_is_labelled():
    evaluation = evaluate(ROWS, OLS, cross_validation=False, **MASS)
    assert "in_sample" in findings(evaluation)
    assert values(evaluation)["r2"].value == pytest.approx(values(evaluation)["fit.r2"].value)


@pytest.mark.parametrize(("first_trained", "overlaps"), [(0, True), (1, False)])
def test_scored_rows_in_the_training_dataset_are_pointed_out(first_trained, overlaps):
    others = {"before": ROWS.filter(pl.col("fold") >= first_trained)}
    evaluation = evaluate(
        ROWS.filter(fold=0), OLS, others=others, cross_validation={"train": "before"}, time="day", **MASS
    )
    assert ("training_overlap" in findings(evaluation)) == overlaps


def test_a_forecast_goes_forward_even_without_a_time_column():
    seen = spy_on("row", task="forecast")
    assert len(seen) == 5 and all(max(trained) < min(scored) for trained, scored in seen)


def test_folds_that_split_clusters_are_pointed_out():
    assert "split_clusters" in findings(evaluate(ROWS, OLS, cluster="nest", **MASS, **BY_COLUMN))


@pytest.mark.parametrize("example", ["flights", "path", "ols", "logistic", "poisson", "multilevel"])
def test_these_runs_import_neither_statsmodels_nor_scikit_learn(example):
    code = "import sys, evalflow; evalflow.run(sys.argv[1]); print({'statsmodels', 'sklearn'} & set(sys.modules))"
    done = subprocess.run(
        [sys.executable, "-c", code, ROOT / "configs" / f"{example}.yaml"], capture_output=True, text=True
    )
    assert done.stdout.strip() == "set()", done.stderr
