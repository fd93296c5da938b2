"""Thresholds by rule. The expected ones come from trying every score with scikit-learn's curves."""

import jsonschema
import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import evalflow
from benchmarks.uncertainty import thresholds
from evalflow.config.schema import json_schema
from evalflow.errors import ConfigError, DataError
from evalflow.plugins.registry import Registry
from evalflow.tasks.binary import threshold_search
from tests.diagnostics.reading import figure
from tests.helpers import evaluate, findings, record, value
from tests.validation.test_grades import loans

TODAY = loans(500, shift=-1, seed=1)
EARLIER = loans(1500, shift=-1, seed=2)


@evalflow.array_metric("binary", better="higher")
def plain_f1(truth, prediction):
    return 2 * (truth & prediction).sum() / (truth.sum() + prediction.sum())


@evalflow.metric("binary", better="higher")
def covariance(data):
    return data.mean((data.prediction - data.mean(data.prediction)) * data.target)


def ruled(rule, rows=TODAY, reference=EARLIER, **keys):
    settings = {"task": "binary", "models": {"m": "p"}, "metrics": ["recall"], "threshold": rule} | keys
    if reference is None:
        return evaluate(rows, **settings)
    return evaluate(rows, others={"earlier": reference}, reference="earlier", **settings)


def by_trying_all(rule, y, p, w, amount):
    false_positive_rate, recall, scores = sk.roc_curve(y, p, sample_weight=w, drop_intermediate=False)
    tp, fp = recall * (w @ y), false_positive_rate * (w @ (1 - y))
    fn, tn = tp[-1] - tp, fp[-1] - fp
    ((kind, asked),) = rule.items()
    with np.errstate(all="ignore"):
        merits = {
            "f1": 2 * tp / (2 * tp + fp + fn),
            "mcc": (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)),
            "cost(fp=1, fn=5)": -(fp + 5 * fn),
            "cost(fp=4, fn=amount)": -4 * fp - [(w * y * amount)[p < each].sum() for each in scores],
        }
        match kind:
            case "selection_rate":
                return scores[abs((tp + fp) / w.sum() - asked).argmin()]
            case "recall":
                return scores[recall >= asked][0]
            case "precision":
                return scores[tp / (tp + fp) >= asked][-1]
            case "false_positive_rate":
                return scores[false_positive_rate <= asked][-1]
    return scores[np.nanargmax(merits[asked].round(9))]


RULES = [
    {"selection_rate": 0.3},
    {"recall": 0.8},
    {"recall": 1},
    {"precision": 0.7},
    {"false_positive_rate": 0.01},
    *({"best": each} for each in ("f1", "mcc", "cost(fp=1, fn=5)", "cost(fp=4, fn=amount)")),
]


@pytest.mark.parametrize("setting", ["plain", "weights and ties", "float32 in several rounds"])
def test_each_model_meets_its_rule_on_the_reference(setting, monkeypatch):
    keys, score = {}, pl.col("p")
    if setting == "weights and ties":
        keys, score = {"weight": "w"}, score.round(2)
    elif setting != "plain":
        monkeypatch.setattr(threshold_search, "_OF_SUMS", threshold_search.Effort(tried=100, followed=8))
        score = score.cast(pl.Float32)
    today, earlier = (each.with_columns(p=score, safe=-100 * score.cast(pl.Float64)) for each in (TODAY, EARLIER))
    models = {f"rule {index}": {"prediction": "p", "threshold": rule} for index, rule in enumerate(RULES)}
    models["safe"] = {"score": "safe", "higher": "negative"}
    found = ruled({"recall": 0.8}, today, earlier, models=models, intervals=False, **keys)

    y, p, w, amount = (earlier[name].to_numpy() for name in ("y", "p", "w", "amount"))
    expected = [float(by_trying_all(rule, y, p, w if keys else np.ones(len(y)), amount)) for rule in RULES]
    assert [value(found, "threshold", model) for model in models] == [*expected, -100 * expected[1]]
    weights = today["w"] if keys else None
    recalls = [sk.recall_score(today["y"], today["p"] >= each, sample_weight=weights) for each in expected]
    assert [value(found, "recall", model) for model in models] == pytest.approx([*recalls, recalls[1]])


def test_a_plugins_metric_needs_no_second_formula():
    earlier = EARLIER[:300]
    y, p = earlier["y"].to_numpy(), earlier["p"].to_numpy()
    models = {name: {"prediction": "p", "threshold": {"best": name}} for name in ("plain_f1", "covariance")}
    found = ruled(0.5, reference=earlier, models=models, plugins=[__name__], intervals=False)
    assert value(found, "threshold", "plain_f1") == by_trying_all({"best": "f1"}, y, p, np.ones(300), p)
    assert value(found, "threshold", "covariance") == max(p, key=lambda at: np.cov(p >= at, y)[0, 1])


def test_a_selection_rate_needs_no_reference_and_no_target():
    expected = np.sort(TODAY["p"])[-150]
    late = TODAY.with_columns(y=pl.when(pl.col("p") < 0.4).then("y"))
    keys = {"metrics": ["negative_rate", "recall"], "max_missing": {"target": 0.9}}
    found = ruled({"selection_rate": "30%"}, TODAY, None, **keys)
    assert (value(found, "threshold"), value(found, "negative_rate")) == (expected, pytest.approx(0.7))
    assert value(ruled({"selection_rate": "30%"}, EARLIER, late, **keys), "threshold") == expected
    of_test_set = ruled({"selection_rate": "30%"}, late, None, **keys)  # which drops its unlabelled rows
    assert value(of_test_set, "threshold") == value(
        ruled({"selection_rate": "30%"}, late.drop_nulls(), None), "threshold"
    )
    evaluation = {"task": "binary", "models": {"m": "p"}, "threshold": {"selection_rate": 0.3}}
    config = {"evaluations": {"e": evaluation | {"metrics": ["selection_rate"]}}}
    assert value(evalflow.run(config, data={"rows": TODAY.drop("y")}).evaluations[0], "threshold") == expected


def test_a_table_of_counts_is_cut_as_its_rows():
    counts = {"y": [0, 1] * 3, "p": [0.1, 0.1, 0.3, 0.3, 0.6, 0.6], "n": [63e5, 7e5, 14e5, 6e5, 4e5, 6e5]}
    found = ruled({"selection_rate": 0.3}, counts, None, frequency="n")
    assert (value(found, "threshold"), value(found, "recall")) == (0.3, pytest.approx(12 / 19))


def test_the_best_may_be_to_select_nothing():
    earlier = EARLIER.with_columns(y=(pl.col("p") < 0.03).cast(int))
    found = ruled({"best": "accuracy"}, reference=earlier)
    assert earlier["p"].max() < value(found, "threshold") < earlier["p"].max() + 1e-5


def test_the_threshold_can_be_gated_and_holds_for_the_reference():
    gates = [{"metric": "threshold", "min": 0.9}, {"metric": "recall", "max_degradation": 0.1, "against": "reference"}]
    found = ruled({"recall": 0.8}, gates=gates, metrics=["recall(threshold=0.5)"])
    assert [each.status for each in found.gates] == ["failed", "passed"]
    (row,) = figure(found, "Thresholds by rule").rows
    assert row == ["m", "recall: 0.8", value(found, "threshold"), pytest.approx(0.8, abs=0.003)]
    assert found.gates[1].value == pytest.approx(row[3] - value(found, "recall"))
    assert value(found, "recall(threshold=0.5)") == pytest.approx(sk.recall_score(TODAY["y"], TODAY["p"] >= 0.5))


def test_fitted_models_follow_a_rule():
    models = {"m": {"fit": "logistic", "features": ["p"]}}
    found = ruled({"selection_rate": 0.3}, reference=None, models=models, cross_validation={"repeats": 2})
    assert value(found, "selection_rate") == pytest.approx(0.3)
    found = ruled({"recall": 0.8}, models=models, cross_validation={"train": "earlier"})
    assert value(found, "recall") == value(ruled({"recall": 0.8}), "recall")  # the fit keeps the order of `p`
    with pytest.raises(ConfigError, match="Say which rows to fit it to"):
        ruled({"recall": 0.8}, models=models)


# Ties


def coarse(share):
    """`coarse` ranks as `p` does, but has one score for all of the top `share` of the rows."""
    rows = loans(4000, shift=-1)
    return rows.with_columns(coarse=(pl.col("p").rank() > len(rows) * (1 - share)) * 0.5 + 0.1)


@pytest.mark.parametrize(
    ("share", "metric", "mode"),
    [(0.4, "recall", "point"), (0.4, "recall", "strict"), (0.2, "precision", "strict"), (0.312, "recall", "point")],
)
def test_ties_win_no_comparison(share, metric, mode):
    gate = {"metric": metric, "min_improvement": 0.001, "mode": mode}
    keys = {"models": {"fine": "p", "coarse": "coarse"}, "baseline": "fine", "gates": [gate], "metrics": [metric]}
    found = ruled({"selection_rate": 0.3}, coarse(share), None, **keys)
    assert value(found, metric, "coarse") > value(found, metric, "fine") + 0.01
    (verdict,) = found.gates
    assert verdict.status == "failed"
    assert "tied scores" in verdict.message
    assert ("rule_missed" in findings(found)) == (share != 0.312)


def test_ties_of_the_baseline_hand_the_candidate_nothing():
    rows = coarse(0.2).with_columns(noise=pl.col("coarse") + pl.col("w") / 100)  # it breaks the ties at random
    gates = [{"metric": "recall", "min_improvement": 0.04}]
    models = {"coarse": "coarse", "noise": "noise", "fine": "p"}
    found = ruled({"selection_rate": 0.3}, rows, None, models=models, baseline="coarse", gates=gates)
    assert {each.model: each.status for each in found.gates} == {"noise": "failed", "fine": "passed"}


def test_ties_win_no_selection_and_no_floor():
    keys = {"models": {"coarse": "coarse", "fine": "p"}}
    assert ruled({"selection_rate": 0.3}, coarse(0.4), None, select="recall", **keys).selected == "fine"
    found = ruled({"selection_rate": 0.3}, coarse(0.4), None, gates=[{"metric": "recall", "min": 0.55}], **keys)
    assert {each.model: each.status for each in found.gates} == {"coarse": "failed", "fine": "passed"}


def test_the_gain_from_ties_is_that_of_sharing_them():
    rows = {"y": [1] * 3 + [1, 0, 0, 0] * 5 + [0] * 77, "p": [0.9] * 3 + [0.5] * 20 + [0.1] * 77}
    shared = (3 + 5 * 15 / 20) / 18  # the precision with 15 of the 20 tied rows
    for bound, status in ((shared + 1e-6, "passed"), (shared - 1e-6, "failed")):
        found = ruled({"selection_rate": 0.18}, rows, None, gates=[{"metric": "precision", "max": bound}])
        assert found.gates[0].status == status


# What is refused


@pytest.mark.parametrize(
    ("rule", "keys", "message"),
    [
        ({"recall": 0.8}, {"reference": None}, "would flatter them. Add `reference`"),
        ({"recall": 0.8, "precision": 0.5}, {}, "Give exactly one"),
        ({"recal": 0.8}, {}, "Did you mean 'recall'"),
        ({"recall": 80}, {}, "threshold.recall: Expected a share from 0 to 1"),
        ({"selection_rate": 0}, {}, "every row, or none"),
        ("high", {}, "threshold: Expected a number, found 'high'"),
        ({"best": "roc_auc"}, {}, "the same at every threshold"),
        ({"best": "selection_rate"}, {}, "no good direction"),
        ({"best": "f1(threshold=0.3)"}, {}, "fixes the threshold"),
        ({"best": "f2"}, {}, "threshold: There is no metric 'f2'"),
        ({"best": "cost"}, {}, "nothing has a cost"),
        ({"recall": 0.8}, {"models": {"m": "p", "old": {"label": "y"}}}, "'old' gives labels, so it cannot follow"),
        ({"recall": 0.8}, {"models": {"m": "p", "old": "y"}}, "'old' gives labels, so it cannot follow"),
    ],
)
def test_a_rule_that_means_nothing_is_refused(rule, keys, message):
    with pytest.raises(ConfigError, match=message):
        ruled(rule, **keys)


@pytest.mark.parametrize(
    ("rule", "reference", "message"),
    [
        ({"precision": 0.99}, EARLIER.with_columns(pl.col("p").round(1).clip(0, 0.5)), "no threshold with a precision"),
        ({"false_positive_rate": 0.01}, EARLIER.with_columns(p=0.4), "The nearest is 1, at the threshold 0.4"),
        ({"selection_rate": 0.3}, EARLIER.with_columns(p=0.4), "no threshold with a selection_rate of 30%"),
        ({"recall": 0.8}, EARLIER.with_columns(y=0), "there are no positives"),
        ({"best": "f1"}, TODAY.reverse(), "holds the same rows"),
    ],
)
def test_a_rule_that_cannot_be_met_is_an_error(rule, reference, message):
    with pytest.raises(DataError, match=message):
        ruled(rule, reference=reference)


def test_a_changed_rule_fails_the_gates_against_an_earlier_run(tmp_path):
    registry = Registry()
    schema = json_schema(registry.tasks, registry.exporters)

    def run(rate, **options):
        gate = {"metric": "recall", "max_degradation": 0, "against": "pinned"}
        evaluation = {"task": "binary", "target": "y", "models": {"m": "p"}, "gates": [gate]}
        config = {"evaluations": {"e": evaluation | {"threshold": {"selection_rate": rate}}}}
        jsonschema.validate(config, schema)
        return evalflow.run(config | {"history": str(tmp_path / "runs.sqlite")}, data={"rows": TODAY}, **options)

    assert run(0.3, new_baseline=True)
    assert run("30%")
    assert "`threshold` changed" in run(0.4).evaluations[0].gates[0].message


# Intervals


def test_the_interval_of_precision_allows_for_the_chosen_threshold():
    """Its variance is (p (1 − p) + (1 − rate) (p − r)²) / selected, where r is the chance at the threshold."""
    rows = loans(20_000, shift=-1).with_columns(p=pl.col("p") ** 4).with_columns(y=(pl.col("w") - 1) / 2 < pl.col("p"))
    found = ruled({"selection_rate": 0.3}, rows, None, metrics=["precision", "precision(threshold=0.5)"])
    precision = record(found, "precision")
    p, r = precision.value, value(found, "threshold")
    error = np.sqrt((p * (1 - p) + 0.7 * (p - r) ** 2) / 6000)
    assert precision.high - precision.low == pytest.approx(2 * 1.96 * error, rel=0.05)


def test_intervals_cover_where_the_cut_comes_from_the_same_rows():
    for shares in thresholds.coverage_of_top(thresholds.WORLDS["1,000 rows"], runs=200, truth_rows=400_000).values():
        assert min(shares) > 0.91


def test_groups_that_share_a_threshold_are_compared_as_surely_as_at_a_fixed_one():
    """One group's rate falls as the other's rises. Their gap is as uncertain as that of two independent shares."""
    rows = loans(10_000).with_columns(group=pl.col("w") > 2)
    gate = {"metric": "selection_rate", "max_gap": 0.1, "slices": ["group"], "mode": "strict"}
    (verdict,) = ruled({"selection_rate": 0.3}, rows, None, gates=[gate]).gates
    assert verdict.high - verdict.value == pytest.approx(1.96 * np.sqrt(2 * 0.21 / 5000), rel=0.06)


def test_a_rule_for_an_approval_rate_is_told_how_to_write_it():
    with pytest.raises(ConfigError, match="To approve 70%"):
        ruled({"negative_rate": 0.7})


def test_a_top_share_may_be_a_percentage():
    result = ruled(0.5, reference=None, metrics=["lift(top=20%)"])
    riskiest = pl.DataFrame(TODAY).sort("p").tail(100)
    assert value(result, "lift(top=0.2)") == pytest.approx(riskiest["y"].mean() / np.mean(np.array(TODAY["y"])))
