import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from evalflow.reports import render_html
from evalflow.reports.result import Result
from tests.diagnostics.reading import figure, trace
from tests.helpers import evaluate, findings

OWN = {"inverted_scores", "miscalibrated", "no_better_than_guessing", "class_never_predicted", "top_k_only"}


def scored(rows=20_000, shift=0.0):
    """Calibrated probabilities, with their outcomes."""
    random = np.random.default_rng(1)
    p = 1 / (1 + np.exp(-random.normal(shift, 1.5, rows)))
    return {"y": (random.random(rows) < p).astype(int), "p": p, "w": random.uniform(0.2, 3, rows)}


def binary(rows, **options):
    return evaluate(rows, **{"task": "binary", "models": {"m": "p"}, "metrics": ["roc_auc"], **options})


def multiclass(rows, **options):
    return evaluate(rows, **{"task": "multiclass", "models": {"m": "p"}, "metrics": ["accuracy"], **options})


@pytest.mark.parametrize(
    ("shift", "rescale"),
    [(0, lambda p: p), (-6, lambda p: p), (0, lambda p: 1e6 + p / 1000), (0, lambda p: -np.exp(-30 * p))],
    ids=["plain", "rare", "narrow", "skewed"],
)
@pytest.mark.parametrize("weight", [None, "w"])
def test_curves_enclose_scikit_learns_areas(shift, rescale, weight):
    rows = scored(shift=shift)
    found = binary(rows | {"p": rescale(rows["p"])}, **({"weight": weight} if weight else {}))
    roc, curve = trace(found, "ROC", "m"), trace(found, "Precision-recall", "m")
    truth = {"y_true": rows["y"], "y_score": rows["p"], "sample_weight": rows.get(weight)}
    assert np.trapezoid(roc.y, roc.x) == pytest.approx(metrics.roc_auc_score(**truth), abs=0.002)
    assert np.trapezoid(curve.y, curve.x) == pytest.approx(metrics.average_precision_score(**truth), abs=0.005)


def test_calibration_and_thresholds_match_scikit_learn():
    rows = scored()
    y, p = rows["y"], rows["p"]
    found = binary(rows)
    observed, expected = calibration_curve(y, p, n_bins=20, strategy="quantile")
    assert trace(found, "Calibration", "m").x == pytest.approx(expected, abs=0.004)
    assert trace(found, "Calibration", "m").y == pytest.approx(observed, abs=0.01)
    for name, score in (("precision", metrics.precision_score), ("recall", metrics.recall_score)):
        line = trace(found, "Metrics against", name)
        assert line.y[5:45:8] == pytest.approx([score(y, p >= at) for at in line.x[5:45:8]], abs=0.004)
    steps = trace(found, "Score distributions", "m, positives")
    half = (steps.x[1] - steps.x[0]) / 2
    assert steps.y == pytest.approx([np.mean(abs(p[y == 1] - at) < half) for at in steps.x], abs=0.001)
    assert not OWN & set(findings(found))


def test_even_probabilities_have_even_bars_up_to_0_and_1():
    p = np.repeat(np.linspace(0, 1, 2001), 2)
    steps = trace(binary({"y": [0, 1] * 2001, "p": p}), "Score distributions", "m, positives")
    assert (steps.x[0], steps.x[-1]) == (0.025, 0.975)
    assert steps.y == pytest.approx([0.05] * 20, abs=0.001)
    certain = trace(
        binary({"y": [0, 1] * 10, "p": [0.0, 1.0] * 9 + [0.52, 1.0]}), "Score distributions", "m, positives"
    )
    assert certain.y[-1] == 1


def test_a_score_at_a_threshold_is_positive():
    line = trace(binary({"y": [1, 1, 0, 0] * 7, "p": [0.3, 0.9, 0.1, 0.2] * 7}), "Metrics against", "recall")
    assert dict(zip(line.x, line.y, strict=True))[0.3] == 1


def test_the_binary_confusion_matrix_names_its_errors():
    rows = {"y": ["bad"] * 3 + ["ok"] * 7, "p": [0.9, 0.4, 0.1, 0.3, 0.3, 0.8, 0.1, 0.1, 0.2, 0.2]}
    matrix = figure(binary(rows, positive="bad", threshold=0.3), "Confusion matrix")
    assert (matrix.rows, matrix.values) == (["ok", "bad"], [[4, 3], [1, 2]])
    assert (matrix.notes[0][1], matrix.notes[1][0]) == ("false positive, Type I error", "false negative, Type II error")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ({"y": [0, 0, 1, 1], "p": [0.9, 0.8, 0.2, 0.1]}, {"inverted_scores", "no_better_than_guessing"}),
        ({"y": [0, 0, 1, 1], "p": [40, 41, 42, 43]}, set()),
        ({"y": [1, 0, 0, 0, 0], "p": [0.4] * 5}, {"no_better_than_guessing", "class_never_predicted"}),
        ({"y": [1, 1], "p": [0.9, 0.8]}, set()),
        ({"y": [0, 1], "p": [-0.0, 1.0]}, set()),
        ({"y": [0], "p": [0.0]}, set()),
        ({"y": ["no", "yes"], "p": ["no", "yes"]}, set()),
        (scored() | {"p": scored()["p"] ** 2}, {"miscalibrated"}),
    ],
)
def test_binary_findings(rows, expected):
    found = binary(rows, metrics=["rows"])
    assert OWN & set(findings(found)) == expected
    result = Result(name="r", status="ungated", evaluations=[found])
    assert render_html(Result.from_json(result.to_json())) == render_html(result)


def test_a_class_that_is_never_predicted_is_named():
    found = multiclass({"y": list("aab"), "p": list("aaa")})
    assert findings(found)["class_never_predicted"].message == "The class b was never predicted by m."
    assert figure(found, "Classification report").rows[1] == ["b", None, 0, 0, 1]


@pytest.mark.parametrize("weight", [None, "w"])
def test_multiclass_figures_match_scikit_learn(weight):
    random = np.random.default_rng(2)
    p = random.dirichlet(np.ones(8) / 2, 3000)
    rows = {"y": random.multinomial(1, p).argmax(axis=1), "p": p, "w": random.uniform(0.2, 3, 3000)}
    found = multiclass(rows, models={"m": {"probabilities": "p"}}, **({"weight": weight} if weight else {}))
    y, labels, weights = rows["y"], p.argmax(axis=1), rows.get(weight)
    matrix = metrics.confusion_matrix(y, labels, sample_weight=weights)
    np.testing.assert_allclose(figure(found, "Confusion matrix").values, matrix)
    report = metrics.classification_report(y, labels, sample_weight=weights, output_dict=True)
    expected = [list(each.values()) for name, each in report.items() if name != "accuracy"]
    np.testing.assert_allclose([row[1:] for row in figure(found, "Classification report").rows], expected)
    top_k = [metrics.top_k_accuracy_score(y, p, k=k, sample_weight=weights) for k in range(1, 8)]
    assert trace(found, "Top-k", "m").y == pytest.approx([*top_k, 1], abs=1e-4)
    actual, predicted = np.unravel_index(np.argmax(matrix - np.diag(np.diag(matrix))), matrix.shape)
    assert figure(found, "Most confused").rows[0][:2] == [str(actual), str(predicted)]
    assert not OWN & set(findings(found))


def test_top_k_that_improved_alone_is_found():
    right, second, last = [0.6, 0.3, 0.1], [0.3, 0.6, 0.1], [0.1, 0.6, 0.3]
    rows = {"y": [0] * 10, "old": [right] * 6 + [last] * 4, "new": [right] * 6 + [second] * 4, "best": [right] * 10}
    found = multiclass(rows, models={name: {"probabilities": name} for name in ("old", "new", "best")}, baseline="old")
    [finding] = [each for each in found.findings if each.code == "top_k_only"]
    assert "top-2 accuracy of new improved on old, from 60% to 100%" in finding.message


@pytest.mark.parametrize("classes", [1000, 3000])
def test_many_classes_stay_small_and_show_the_worst_pair(classes):
    y = np.tile(np.arange(classes), 10)
    p = np.where(y == 777, 12, np.where(np.arange(len(y)) % 7 == 0, (y + 1) % classes, y))
    found = multiclass({"y": y, "p": p}, models={"m": {"label": "p"}})
    assert figure(found, "Most confused").rows[0] == ["777", "12", 10, 1]
    assert all(sum(row) == 10 for row in figure(found, "Confusion matrix").values)
    assert len(render_html(Result(name="r", status="ungated", evaluations=[found]))) < 400_000


@pytest.mark.parametrize("scores", [[0.1, 0.2, 0.7], [-3.0, 1.0, 4.0]])
def test_a_positive_label_that_no_row_has(scores):
    def found(y):
        settings = {"task": "binary", "models": {"m": "p"}, "positive": "fraud", "metrics": ["rows"]}
        return findings(evaluate({"y": y, "p": scores}, **settings))

    assert found(["ok"] * 3)["no_positives"].prominent
    assert "no_positives" not in found(["ok", "ok", "fraud"])


def test_a_confusion_matrix_says_that_it_holds_means_of_repeats():
    random = np.random.default_rng(0)
    rows = {"y": random.integers(2, size=60), "x": random.normal(size=60)}
    models = {"m": {"fit": "logistic", "features": ["x"]}}
    found = evaluate(rows, task="binary", models=models, cross_validation={"repeats": 2})
    assert figure(found, "Confusion matrix: m").caption.startswith("Rows (means of 2 repeats) at the threshold")
