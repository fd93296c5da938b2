"""`estimated.` metrics, against scikit-learn's isotonic regression and metrics, and against simulated labels."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import special
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression

import evalflow
from evalflow.engine import scan
from evalflow.errors import ConfigError, DataError
from evalflow.pipeline.unlabelled import sample
from evalflow.reports import write_reports
from tests.helpers import evaluate, findings, record, value

BINARY = {"task": "binary", "models": {"m": "p"}}
REGRESSION = {"task": "regression", "models": {"m": "p"}}


def scored(rows, seed=0, shift=0.0, days=20, daily=0.0):
    """The model is overconfident. `daily` moves each day's log-odds in a way that the scores do not show."""
    random = np.random.default_rng(seed)
    log_odds = random.normal(shift, 1.5, rows)
    day = np.arange(rows) * days // rows
    y = random.random(rows) < special.expit(log_odds + random.normal(0, daily, days)[day])
    columns = {"y": y.astype(int), "p": special.expit(1.5 * log_odds), "w": random.uniform(1, 5, rows)}
    columns |= {"g": random.choice(["a", "b"], rows), "id": np.arange(rows)}
    return pl.DataFrame(columns).with_columns(day=pl.date(2030, 1, 1) + pl.duration(days=pl.Series(day)))


def priced(rows, seed=0, shift=0.0):
    """Errors grow with the price, and have a long tail."""
    random = np.random.default_rng(seed)
    p = random.lognormal(3 + shift, 0.5, rows)
    return pl.DataFrame({"y": p * random.lognormal(0, 0.3, rows), "p": p})


def estimated(today, usual, names, keys=BINARY, **more):
    ids = [f"estimated.{name}" for name in names]
    return evaluate(today, others={"usual": usual}, reference="usual", **keys | {"metrics": ids} | more)


def width(result, metric="estimated.accuracy", **slice):
    found = record(result, metric, **slice)
    return found.high - found.low


def as_two_rows(today, usual, weight):
    isotonic = IsotonicRegression(out_of_bounds="clip").fit(usual["p"], usual["y"], weight and usual[weight].to_numpy())
    chance = isotonic.predict(today["p"])
    weights = np.concatenate([1 - chance, chance]) * np.tile(today[weight] if weight else np.ones(len(today)), 2)
    return np.repeat([0, 1], len(today)), np.tile(today["p"], 2), weights


@pytest.mark.parametrize("weight", [None, "w"])
def test_binary_equals_scikit_learn_on_weighted_copies(weight, monkeypatch):
    monkeypatch.setattr(scan, "BATCH_ROWS", 170)
    today, usual = scored(500, 1, shift=0.7), scored(2000)
    oracles = {
        "roc_auc": metrics.roc_auc_score,
        "average_precision": metrics.average_precision_score,
        "log_loss": metrics.log_loss,
        "accuracy": lambda y, p, **weights: metrics.accuracy_score(y, p >= 0.5, **weights),
        "f1(threshold=0.3)": lambda y, p, **weights: metrics.f1_score(y, p >= 0.3, **weights),
    }
    result = estimated(today.drop("y"), usual, oracles, slices=["g"], **{"weight": weight} if weight else {})
    for where in {}, {"g": "b"}:
        y, p, weights = as_two_rows(today.filter(True, **where), usual, weight)
        for name, oracle in oracles.items():
            assert value(result, f"estimated.{name}", **where) == pytest.approx(oracle(y, p, sample_weight=weights))


def test_multiclass_equals_isotonic_regression_of_each_class():
    def rows(count, seed):
        random = np.random.default_rng(seed)
        y = random.integers(3, size=count)
        return y, special.softmax(random.normal(np.eye(3)[y]), axis=1)

    (y, p), (_, today) = rows(1500, 0), rows(300, 1)
    curves = [IsotonicRegression(out_of_bounds="clip").fit(p[:, each], y == each) for each in range(3)]
    chances = np.column_stack([curve.predict(today[:, each]) for each, curve in enumerate(curves)])
    chances /= chances.sum(axis=1, keepdims=True)
    copies = np.tile(range(3), 300), np.repeat(today.argmax(axis=1), 3)
    frames = [pl.DataFrame(each, schema=["p_0", "p_1", "p_2"]) for each in (today, p)]
    keys = {"task": "multiclass", "models": {"m": {"probabilities": "p_{class}"}}}
    result = estimated(frames[0], frames[1].with_columns(y=y), ["f1_macro", "recall(class=*)"], keys)
    f1 = metrics.f1_score(*copies, average="macro", sample_weight=chances.ravel())
    recalls = metrics.recall_score(*copies, average=None, sample_weight=chances.ravel())
    assert [each.value for each in result.metrics] == pytest.approx([f1, *recalls])


@pytest.mark.parametrize("keys", [BINARY | {"positive": "b"}, {"task": "multiclass", "models": {"m": "p"}}])
def test_labels_are_right_as_often_as_on_the_reference(evaluate, keys):
    usual = {"p": [*"aaaabb"], "y": [*"aaabab"]}  # an `a` is right 3 times in 4, and a `b` once in 2
    result = evaluate(
        {"p": [*"abbb"]}, others={"usual": usual}, reference="usual", metrics=["estimated.accuracy"], **keys
    )
    assert value(result, "estimated.accuracy") == pytest.approx((0.75 + 3 * 0.5) / 4)
    assert findings(result)["small_reference"].prominent


def test_regression_keeps_the_mean_loss_of_each_bin():
    today, usual = priced(2000, 1, shift=0.3), priced(4000).with_columns(pl.col("y") - 50, pl.col("p") - 50)
    today = today.select(pl.col("p") - 50)
    edges = np.quantile(usual["p"], np.arange(1, 20) / 20, method="lower")
    own, other = (np.digitize(each["p"], edges) for each in (today, usual))
    error = (usual["p"] - usual["y"]).to_numpy()
    result = estimated(today, usual, ["mae", "mse", "bias"], REGRESSION)
    expected = [(np.bincount(other, loss) / np.bincount(other))[own].mean() for loss in (abs(error), error**2, error)]
    assert [each.value for each in result.metrics] == pytest.approx(expected)


def test_regression_comes_near_what_the_labels_give():
    names = ["mae", "rmse", "r2", "mape", "rmsle", "median_absolute_error", "pinball(quantile=0.9)"]
    result = estimated(priced(20_000, 1, shift=0.2), priced(20_000), names, REGRESSION)
    for name in names:
        found = record(result, f"estimated.{name}")
        assert found.value == pytest.approx(value(result, name), rel=0.06), name
        assert found.low < found.value < found.high


def test_a_plugin_formula_is_estimated_and_an_extreme_is_not(tmp_path):
    (plugin := tmp_path / "own.py").write_text(
        "from evalflow import metric\n"
        "@metric('binary')\ndef misses(data):\n    return data.mean(data.target != data.prediction)\n"
        "@metric('binary')\ndef worst(data):\n    return data.maximum(abs(data.target - data.probability))\n"
    )
    result = estimated(scored(300, 1), scored(1000), ["misses", "accuracy"], plugins=[plugin])
    assert value(result, "estimated.misses") == pytest.approx(1 - value(result, "estimated.accuracy"))
    with pytest.raises(ConfigError, match="worst cannot be estimated"):
        estimated(scored(300, 1), scored(1000), ["worst"], plugins=[plugin])


def test_labels_that_have_come_stand_beside_the_estimate_and_do_not_move_it():
    today, usual = scored(400, 1), scored(1000)
    some = today.with_columns(y=pl.when(pl.col("id") < 100).then("y"))
    result = estimated(some, usual, ["accuracy"])
    assert [(each.metric, each.rows) for each in result.metrics] == [("accuracy", 100), ("estimated.accuracy", 400)]
    assert value(result, "accuracy") == metrics.accuracy_score(today["y"][:100], today["p"][:100] >= 0.5)
    assert result.metrics[1:] == estimated(today.drop("y"), usual, ["accuracy"]).metrics

    gates = [{"metric": "accuracy", "min": 0.1}]
    assert estimated(some, usual, ["accuracy"], gates=gates).status == "failed"
    assert estimated(some, usual, ["accuracy"], gates=gates, max_missing={"target": 0.8}).status == "passed"


def test_intervals_follow_how_much_periods_as_long_as_today_differ():
    usual = scored(24_000, days=120, daily=0.8, shift=-1)
    day, week = (estimated(scored(3000, 1, -1, days), usual, ["accuracy"], time="day") for days in (1, 7))
    untimed = estimated(scored(3000, 1, -1), usual, ["accuracy"])
    assert width(day) > 1.5 * width(week) > 1.5 * width(untimed)
    assert "120 periods of 1 day" in day.method[-1] and "18 periods of 7 days" in week.method[-1]
    assert "estimate_without_periods" in findings(untimed).keys() - findings(day).keys()
    by_day = estimated(scored(3000, 1, -1, 7), usual, ["accuracy"], slices=[{"column": "day", "every": "1d"}])
    assert width(by_day, day="2030-01-03") > width(day)


def test_too_few_periods_are_named():
    result = estimated(scored(300, 1, days=1), scored(1000, days=2), ["accuracy"], time="day")
    assert "only 2 periods" in findings(result)["estimate_without_periods"].message


def test_the_interval_of_a_total_grows_with_the_rows():
    result = estimated(scored(20_000, 1), scored(2000), ["false_positives", "false_negatives", "accuracy"])
    of_rate = width(result) * 20_000
    assert of_rate / 3 < width(result, "estimated.false_positives") < 2 * of_rate


def test_a_slice_that_is_calibrated_otherwise_gets_an_interval_that_says_so():
    def rows(count, seed):
        is_odd = pl.col("id") % 10 == 0
        return scored(count, seed).with_columns(g=is_odd, y=pl.when(is_odd).then(1 - pl.col("y")).otherwise("y"))

    result = estimated(rows(5000, 1), rows(5000, 0), ["accuracy"], slices=["g"])
    found = record(result, "estimated.accuracy", g="true")
    assert found.low < value(result, "accuracy", g="true") < found.value - 0.3


def test_predictions_that_the_reference_never_had():
    def in_cents(share):
        today = priced(1000, 1).select(pl.col("p") * pl.when(pl.int_range(1000) < share * 1000).then(100).otherwise(1))
        gates = [{"metric": "estimated.mae", "max": 100, "mode": "lenient"}]
        return estimated(today, priced(2000), ["mae"], REGRESSION, gates=gates)

    assert "outside_reference" not in findings(in_cents(0))
    assert findings(in_cents(0.1))["outside_reference"].prominent
    assert (in_cents(1).status, value(in_cents(1), "estimated.mae")) == ("failed", None)


def test_against_the_reference():
    gates = [{"metric": "estimated.accuracy", "against": "reference", "max_degradation": 0.03, "mode": "lenient"}]
    usual = scored(5000, shift=2)
    alike, harder = (estimated(scored(5000, 1, each).drop("y"), usual, ["accuracy"], gates=gates) for each in (2, 0))
    assert (alike.status, harder.status) == ("passed", "failed")


def test_frequencies_equal_repeated_rows():
    today, usual = (scored(100, seed).with_columns(n=pl.col("w").floor()) for seed in (1, 0))
    repeated = [each[np.repeat(np.arange(100), each["n"].cast(int))] for each in (today, usual)]
    expected = value(estimated(*repeated, ["roc_auc"]), "estimated.roc_auc")
    for times in 1, 10**6:  # so many are cut into pieces
        many = [each.with_columns(pl.col("n") * times) for each in (today, usual)]
        assert value(estimated(*many, ["roc_auc"], frequency="n"), "estimated.roc_auc") == pytest.approx(expected)


def test_a_sample_of_a_large_reference_is_the_same_in_any_order(monkeypatch):
    monkeypatch.setattr(sample, "_MOST_ROWS", 1100)
    today, usual = scored(1500, 1).drop("y"), scored(4000)
    first, second = (
        estimated(*each, ["roc_auc"], id="id", time="day") for each in [(today, usual), (today[::-1], usual[::-1])]
    )
    assert width(first, "estimated.roc_auc") == pytest.approx(width(second, "estimated.roc_auc"))
    assert 800 < int(first.method[-1].split("calibration on ")[1].split()[0].replace(",", "")) < 1200


def test_rows_that_share_their_outcome_widen_the_interval():
    today, usual = (pl.concat([scored(200, seed)] * 10) for seed in (1, 0))
    assert width(estimated(today, usual, ["accuracy"], cluster="id")) > 2 * width(estimated(today, usual, ["accuracy"]))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"gates": [{"metric": "estimated.f1", "min": 0.1, "mode": "strict"}]}, "never proof"),
        ({"metrics": ["estimated.hosmer_lemeshow_p"]}, "is a test or an extreme"),
        ({"search": "all", "gates": [{"metric": "estimated.f1", "min": 0.1, "slices": "found"}]}, "by their labels"),
        ({"metrics": ["estimated.ece"]}, "noise is part of its value"),
        ({"metrics": ["estimated.selection_rate"]}, "needs no target"),
        ({"metrics": ["estimated.acuracy"]}, "Did you mean 'accuracy'"),
        ({"task": "count", "metrics": ["estimated.mae"]}, "not for count"),
        ({"task": "regression", "metrics": ["estimated.mae"], "exposure": "w"}, "`exposure`"),
        (
            {
                "task": "regression",
                "metrics": ["estimated.coverage"],
                "models": {"m": {"prediction": "p", "lower": "p", "upper": "w"}},
            },
            "cannot judge intervals",
        ),
    ],
)
def test_configs_that_are_refused(keys, message):
    with pytest.raises(ConfigError, match=message):
        estimated(scored(50, 1), scored(100), ["accuracy"], **keys)


def test_references_that_are_refused():
    with pytest.raises(ConfigError, match="under `reference`"):
        evaluate(scored(50), metrics=["estimated.accuracy"], **BINARY)
    with pytest.raises(DataError, match=r"reference dataset 'usual'.*'yy'"):
        estimated(scored(50, 1), scored(100), ["accuracy"], target="yy")
    with pytest.raises(DataError, match=r"reference dataset 'usual'.*only one class"):
        estimated(scored(50, 1), scored(100).with_columns(y=1), ["accuracy"])


def test_every_output_marks_an_estimate_and_trends_overlay_the_labels(tmp_path):
    gates = [{"name": "floor", "metric": "estimated.accuracy", "min": 0.5}]
    keys = BINARY | {"target": "y", "reference": "usual", "dataset": "today", "metrics": [], "gates": gates}
    config = {"history": tmp_path / "history.sqlite", "evaluations": {"e": keys}}

    def run(day, *, is_labelled=False):
        today = scored(200, day + 1)
        data = {"today": today if is_labelled else today.drop("y"), "usual": scored(600)}
        return evalflow.run(config, data=data, run_date=date(2030, 2, 1) + timedelta(day))

    first = run(0).evaluations[0]
    again = run(0, is_labelled=True).evaluations[0]
    result = run(1)
    (chart,) = result.evaluations[0].trends
    assert {each.name: each.y[0] for each in chart.traces} == {
        "m, estimated": value(first, "estimated.accuracy"),
        "m, measured": value(again, "accuracy"),
    }
    write_reports(result, tmp_path)
    for name in "report.html", "report.md", "junit.xml", "results.json":
        assert "made without labels" in (tmp_path / name).read_text(encoding="utf-8"), name


def test_labels_that_contradict_an_estimate_are_pointed_out():
    today, usual = scored(500, seed=1), scored(2000)
    assert "estimate_contradicted" not in findings(estimated(today, usual, ["accuracy"]))
    result = estimated(today.with_columns(y=1 - pl.col("y")), usual, ["accuracy"])
    assert findings(result)["estimate_contradicted"].prominent


def test_dates_beside_numbers_are_refused():
    usual = scored(600).with_columns(pl.col("day").to_physical())
    with pytest.raises(DataError, match="Column 'day' holds dates in one dataset and numbers in the other"):
        estimated(scored(200, seed=1), usual, ["accuracy"], time="day")
