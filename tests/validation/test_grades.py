"""Lift, the tests of a grade, the tables of a validation report, and scores where high means safe."""

import numpy as np
import polars as pl
import pytest
from scipy import special, stats
from sklearn import metrics as sk

from evalflow.engine import scan, store
from evalflow.errors import ConfigError
from evalflow.tasks.binary import score_levels
from tests.diagnostics.reading import figure, trace
from tests.helpers import evaluate, findings, record, value
from tests.metrics.test_laws import ids_of

TESTS = ["binomial_p", "jeffreys_p"]


def loans(rows=2000, shift=-2.0, seed=0):
    random = np.random.default_rng(seed)
    p = special.expit(random.normal(shift, 1.2, rows))
    columns = {"w": random.uniform(1, 3, rows), "amount": random.gamma(2, 5, rows)}
    return pl.DataFrame({"y": (random.random(rows) < p).astype(int), "p": p, **columns})


def binary(rows, **keys):
    return evaluate(rows, **{"task": "binary", "models": {"m": "p"}, "metrics": ["roc_auc"], **keys})


def table(found, title):
    shown = figure(found, title)
    return pl.DataFrame(shown.rows, schema=shown.columns, orient="row", strict=False)


def by_scipy(rows):
    defaults, total, predicted = rows["y"].sum(), len(rows), rows["p"].mean()
    return [
        stats.binom.sf(defaults - 1, total, predicted),
        stats.beta.cdf(predicted, defaults + 0.5, total - defaults + 0.5),
    ]


def expected_lines(groups, everything):
    """Rows, positives, predicted, observed, lift, capture and the two tests."""
    captured = np.cumsum([each["y"].sum() for each in groups]) / everything["y"].sum()
    return [
        [len(g), g["y"].sum(), g["p"].mean(), g["y"].mean(), g["y"].mean() / everything["y"].mean(), c, *by_scipy(g)]
        for g, c in zip(groups, captured, strict=True)
    ]


def test_ties_at_the_cut_are_shared_whatever_their_order():
    for y in ([1, 1, 0, 0, 0, 0, 0, 0, 0, 1], [1, 0, 0, 0, 1, 0, 0, 0, 0, 1]):
        found = binary({"y": y, "p": [0.9] + [0.5] * 4 + [0.1] * 5}, metrics=["capture_rate(top=0.2)", "lift(top=0.2)"])
        assert [each.value for each in found.metrics] == pytest.approx([1.25 / 3, 1.25 / 3 / 0.2])


def test_a_table_of_counts_is_tested_as_its_rows_and_never_as_a_sample():
    counts = {"y": [1, 0, 1, 0], "p": [0.001, 0.001, 0.02, 0.02], "grade": list("AABB"), "n": [5200, 4_994_800, 0, 90]}
    found = binary(counts, frequency="n", grade="grade", metrics=TESTS)
    expected = stats.binom.sf(5199, 5_000_000, 0.001), stats.beta.cdf(0.001, 5200.5, 4_994_800.5)
    assert [value(found, name, grade="A") for name in TESTS] == pytest.approx(expected, rel=1e-6)
    assert [value(found, name, grade="B") for name in TESTS] == pytest.approx([1, stats.beta.cdf(0.02, 0.5, 90.5)])
    for title in ("By grade", "Grades"):
        assert table(found, title).select(TESTS).row(1) == pytest.approx(expected, rel=1e-6)

    weighted = binary(counts, weight="n", grade="grade", metrics=TESTS)
    assert all("frequency" in each.undefined for each in weighted.metrics)
    assert table(weighted, "By grade").select(TESTS).rows() == [(None, None)] * 2
    assert table(weighted, "By grade")["weight"].to_list() == [90, 5_000_000]


def test_sampled_negatives_cost_the_test_little_of_its_power():
    rows = loans(60_000, shift=-4).with_columns(pl.col("p") / 1.1)
    is_drawn = (pl.col("y") == 1) | (pl.int_range(pl.len()) % 10 == 0)
    sample = rows.filter(is_drawn).with_columns(w=10 - 9 * pl.col("y"))
    found = value(binary(sample, weight="w", metrics=TESTS), "binomial_p")
    residuals = (sample["y"] - np.average(sample["p"], weights=sample["w"])) * sample["w"]
    z = residuals.sum() / np.sqrt((residuals**2).sum())  # Horvitz and Thompson's variance
    assert z > 3
    assert stats.norm.isf(found) == pytest.approx(z, rel=0.05)


@pytest.mark.parametrize("intervals", [True, False])
def test_copies_within_a_cluster_are_no_further_evidence(intervals):
    rows = loans(400).with_columns(pl.col("p") / 1.25).with_row_index("borrower")
    settings = {"cluster": "borrower", "metrics": TESTS, "intervals": intervals}
    found = binary(pl.concat([rows] * 10), **settings)
    assert stats.norm.isf([value(found, name) for name in TESTS]) == pytest.approx(
        stats.norm.isf(by_scipy(rows)), rel=0.1
    )
    assert table(found, "Score bands")["binomial_p"].null_count() == 10
    assert "clusters" in record(binary(pl.concat([rows[:20]] * 10), **settings), "binomial_p").undefined


def test_score_bands_are_the_deciles():
    rows = loans()
    deciles = list(rows.sort("p", descending=True).iter_slices(200))
    found = table(binary(rows), "Score bands: m")
    np.testing.assert_allclose(found.drop("from", "to"), expected_lines(deciles, rows))
    assert found.select("from", "to").rows() == [(each["p"].min(), each["p"].max()) for each in deciles]


def test_bands_of_many_rows_hold_what_their_edges_say(monkeypatch):
    monkeypatch.setattr(score_levels, "_EXACT_ROWS", 100)
    rows = loans(5000)
    found = table(binary(rows), "Score bands: m")
    bands = [rows.filter(pl.col("p").is_between(*ends)) for ends in found.select("from", "to").rows()]
    np.testing.assert_allclose(found.drop("from", "to"), expected_lines(bands, rows))
    assert found["rows"].to_list() == pytest.approx([500] * 10, abs=25)


@pytest.mark.parametrize("exact_rows", [100, 100_000])
def test_a_model_with_a_few_values_is_shown_by_those(exact_rows, monkeypatch):
    monkeypatch.setattr(score_levels, "_EXACT_ROWS", exact_rows)
    monkeypatch.setattr(scan, "_MOST_BATCH_ROWS", 300)
    rows = loans().with_columns(p=pl.col("p").round(1).clip(0.03)).sort("p", descending=True)
    found = table(binary(rows), "Grades: m")
    assert found["score"].to_list() == rows["p"].unique(maintain_order=True).to_list()
    np.testing.assert_allclose(found.drop("score"), expected_lines(rows.partition_by("p"), rows))


def test_a_declared_grade_takes_its_bins_and_can_be_gated():
    rows = loans().with_columns(p=pl.when(pl.col("p") < 0.05).then(pl.col("p") / 4).otherwise("p"))
    gates = [{"metric": "jeffreys_p", "min": 0.01, "slices": ["p"]}]
    found = binary(rows, grade="p", slices=[{"column": "p", "bins": [0.05, 0.2]}], gates=gates)
    grades = [rows.filter(pl.col("p").is_between(*ends)) for ends in ((0.2, 1), (0.05, 0.2), (0, 0.05))]
    assert table(found, "By p: m")["p"].to_list() == [">=0.2", "0.05..0.2", "<0.05"]
    np.testing.assert_allclose(table(found, "By p: m").drop("p"), expected_lines(grades, rows))
    assert [each.slice for each in found.gates if each.status == "failed"] == [{"p": "<0.05"}]


def test_a_grade_is_no_slice_of_a_gate_on_all_slices():
    rows = loans().with_columns(grade=pl.col("p").round(1))
    found = binary(rows, grade="grade", gates=[{"metric": "roc_auc", "min": 0.7, "slices": "all"}])
    assert [each.status for each in found.gates] == ["passed"]


@pytest.mark.parametrize("exact_rows", [100, 100_000])
def test_operating_points_and_their_chart_serve_rare_events(exact_rows, monkeypatch):
    monkeypatch.setattr(score_levels, "_EXACT_ROWS", exact_rows)
    rows = loans(40_000, shift=-5.7)
    found = binary(rows, weight="w")
    y, p, w = rows["y"].to_numpy(), rows["p"].to_numpy(), rows["w"].to_numpy()
    points = table(found, "Operating points: m")
    for threshold, selected, rate, recall, precision, false_positive_rate in points.rows():
        (_, fp), (_, tp) = sk.confusion_matrix(y, p >= threshold, sample_weight=w)
        expected = [tp + fp, (tp + fp) / w.sum(), tp / (w @ y), tp / (tp + fp), fp / (w @ (1 - y))]
        assert [selected, rate, recall, precision, false_positive_rate] == pytest.approx(expected)
    assert np.diff([0, *points["recall"], 1]).max() < 0.12

    line = trace(found, "Metrics against", "recall")
    assert figure(found, "Metrics against").x_scale == "log"
    assert abs(np.diff(line.y)).max() < 0.05
    assert line.y == pytest.approx([w @ (y * (p >= at)) / (w @ y) for at in line.x], abs=0.015)


def test_the_tables_take_no_pass_and_no_sort_of_their_own(monkeypatch):
    rankings_by_pass = []

    def counted(plan, source):
        rankings_by_pass.append(len(plan.rankings))
        return scan.scan(plan, source)

    monkeypatch.setattr(store, "scan", counted)
    found = binary(loans().with_columns(grade=pl.col("p").round(1)), metrics=["brier"], grade="grade")
    assert rankings_by_pass == [0]
    assert {"By grade: m", "Score bands: m", "Operating points: m"} <= {each.title for each in found.figures}


def test_a_few_rows_get_no_table_that_would_show_them():
    titles = [each.title for each in binary({"y": [0, 1, 0, 1], "p": [0.1, 0.2, 0.3, 0.4]}).figures]
    assert not [title for title in titles if title.startswith(("Score bands", "Grades", "Operating"))]


# Scores where high means safe

SAFE = {"m": {"score": "safe", "higher": "negative"}}


def numbers_of(found):
    return {(each.metric, end): getattr(each, end) for each in found.metrics for end in ("value", "low", "high")}


def test_the_negative_classs_probability_gives_every_metric_of_the_positive_ones():
    rows = loans(600, shift=-1).with_columns(pl.col("p").round(2).clip(0.01)).with_columns(safe=1 - pl.col("p"))
    ids = [each for each in ids_of("binary", None) if not each.startswith("threshold")]
    usual = numbers_of(binary(rows, metrics=ids, threshold=0.305))
    turned = numbers_of(binary(rows, metrics=ids, models=SAFE, threshold=0.695))
    assert {key: each or 0 for key, each in turned.items()} == pytest.approx(
        {key: each or 0 for key, each in usual.items()}, rel=1e-6
    )


@pytest.mark.parametrize("exact_rows", [100, 100_000])
def test_points_keep_their_own_units(exact_rows, monkeypatch):
    monkeypatch.setattr(score_levels, "_EXACT_ROWS", exact_rows)
    rows = loans().with_columns(safe=(500 - 40 * (pl.col("p") / (1 - pl.col("p"))).log()).round())
    y, safe = rows["y"].to_numpy(), rows["safe"].to_numpy()
    found = binary(rows, models=SAFE, threshold=560, metrics=["roc_auc", "recall", "recall(threshold=600)"])
    expected = [sk.roc_auc_score(y, -safe), sk.recall_score(y, safe <= 560), sk.recall_score(y, safe <= 600)]
    assert [each.value for each in found.metrics] == pytest.approx(expected)
    assert "inverted_scores" not in findings(found)

    bands = table(found, "Score bands")
    assert bands["from"].is_sorted()
    in_bands = [(low - 1e-4 <= safe) & (safe <= high + 1e-4) for low, high in bands.select("from", "to").rows()]
    assert bands["positives"].to_list() == [y[each].sum() for each in in_bands]
    points = table(found, "Operating points")
    assert points["recall"].to_list() == pytest.approx(
        [y @ (safe <= at + 1e-4) / y.sum() for at in points["threshold"]]
    )
    line = trace(found, "Metrics against", "recall")
    assert line.y == pytest.approx([y @ (safe <= at) / y.sum() for at in line.x], abs=0.015)
    assert figure(found, "Metrics against").rules[0].value == 560
    outline = trace(found, "Score distributions", "m, positives")
    assert np.dot(outline.x, outline.y) == pytest.approx(safe[y == 1].mean(), rel=0.01)
    roc = trace(found, "ROC", "m")
    assert np.trapezoid(roc.y, roc.x) == pytest.approx(expected[0], abs=0.003)


def test_a_wrong_direction_is_found_and_an_unknown_one_refused():
    assert "inverted_scores" in findings(binary(loans().with_columns(safe="p"), models=SAFE))
    with pytest.raises(ConfigError, match="gives labels, which have no direction"):
        binary(loans(), models={"m": {"prediction": "y", "higher": "negative"}})
    with pytest.raises(ConfigError, match="Expected 'positive' or 'negative'"):
        binary(loans(), models={"m": {"score": "p", "higher": "safe"}})


def test_with_time_the_bands_have_no_tests_and_the_grades_say_what_theirs_assume():
    rows = loans().with_columns(day=pl.int_range(pl.len()) // 20, rating=pl.col("p") > 0.1)
    found = binary(rows, time="day", grade="rating")
    assert table(found, "Score bands").select(TESTS).null_count().row(0) == (10, 10)
    riskiest = table(found, "By rating").select(TESTS).row(0)
    assert riskiest == pytest.approx(by_scipy(rows.filter("rating")), rel=1e-3)
    assert all("near in time" in figure(found, title).caption for title in ("Score bands", "By rating"))
