"""What the search finds, and what it leaves alone."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from benchmarks.uncertainty import search as simulations
from evalflow.errors import ConfigError
from evalflow.reports import render_html, render_markdown
from evalflow.reports.terminal import render_terminal
from tests.helpers import findings
from tests.search.support import ONE, features, filters, labelled, run, searched

NORTH = pl.col("region") == "n"


def test_a_year_in_which_a_better_candidate_fell_is_named_though_the_gate_passes():
    day = pl.Series([date(2016, 1, 1) + timedelta(days=day) for day in range(2922)]).gather(np.arange(12_000) % 2922)
    rows = labelled(
        features(12_000).with_columns(day=day), pl.col("day").dt.year() == 2019, bad=0.32, of_old=0.2, usual=0.125
    )
    result = run(rows, time="day", gates=[{"metric": "accuracy", "min_improvement": 0.03}])
    year = "day >= DATE '2019-01-01' AND day < DATE '2020-01-01'"
    (found,) = (each for each in result.evaluations[0].found if each.kind == "regressed")
    assert (result.status, found.filter, found.rows) == ("passed", year, 4 * 365)
    assert found.low < -0.12 < found.high < 0
    for text in (render_terminal(result), render_markdown(result), render_html(result)):
        assert "worst regression in a found slice is where day " in text


def test_defaults_that_tripled_in_one_state_are_a_bias():
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"state": random.integers(0, 20, 12_000).astype(str), "new": random.beta(2, 40, 12_000)})
    chance = rows["new"].to_numpy() * np.where(rows["state"] == "7", 3, 1)
    rows = rows.with_columns(y=random.random(len(rows)) < chance)
    (found,) = (each for each in searched(rows, **ONE, baseline=None).found if each.kind == "biased")
    seven = rows.filter(state="7")
    assert (found.filter, found.metric) == ("state = '7'", "observed_over_expected")
    assert found.observed == pytest.approx(seven["y"].sum() / seven["new"].sum())
    assert 1 < found.low < found.value <= found.observed < found.high


def test_twins_are_merged_and_a_severe_part_of_a_mild_slice_is_not():
    rows = features(12_000).with_columns(twin=pl.col("age") + pl.int_range(pl.len()) % 3, copy=pl.col("region"))
    chance = np.where(rows["age"] >= 78, 0.95, 0.4)
    rows = labelled(rows, NORTH, bad=chance, usual=0.05)
    first, second = filters(searched(rows), "weak")
    assert first == "region = 'n'"
    assert second.startswith("region = 'n' AND age >= 7")


def test_a_regression_takes_in_no_rows_on_which_the_models_agree():
    rows = labelled(features(6000), NORTH & (pl.col("age") >= 70), bad=0.9)
    rows = rows.with_columns(pl.when(NORTH & (pl.col("age") >= 70)).then("new").otherwise("old").alias("new"))
    assert filters(searched(rows), "regressed") == ["region = 'n' AND age >= 70"]


def test_all_leaves_out_and_names_what_cannot_be_a_slice():
    rows = labelled(features(), NORTH).with_row_index("customer_id")
    rows = rows.with_columns(
        note=pl.format("note {}", "customer_id"),
        outcome=pl.col("y").replace_strict({0: "paid", 1: "default"}),
        days_late=pl.col("y") * 100 + pl.col("age"),
        is_correct=pl.col("y") == pl.col("new"),
        tags=pl.concat_list("age"),
        w=1.0,
    )
    evaluation = searched(rows, weight="w", slices=["region"])
    assert evaluation.found == []
    assert findings(evaluation)["search"].message.partition("left out ")[2].split("; ") == [
        "region (sliced by)",
        "y, old, new (what is evaluated)",
        "w (of the design)",
        "customer_id, note (ids or free text)",
        "outcome, days_late (a copy of the target)",
        "is_correct (a copy of a model's errors)",
        "tags (empty, or no text, numbers or readable dates).",
    ]


def test_one_absurd_error_hides_no_slice():
    random = np.random.default_rng(0)
    rows = features().with_columns(y=0.0, old=random.normal(size=3000), new=random.normal(size=3000))
    rows = rows.with_columns(pl.when(NORTH).then(pl.col("new") + 1.5).otherwise("new").alias("new"))
    rows[rows["region"].index_of("s"), "new"] = 1e9
    evaluation = searched(rows, task="regression")
    assert [filters(evaluation, kind) for kind in ("regressed", "biased", "weak")] == [["region = 'n'"]] * 3


def test_the_order_of_rows_and_a_table_of_counts_change_nothing():
    rows = labelled(features().with_columns(pl.col("age") // 10), NORTH & (pl.col("age") >= 5)).with_row_index("id")
    counts = rows.group_by(pl.exclude("id")).len()
    plain = searched(rows, id="id").found
    assert len(plain) == 2
    assert searched(rows.reverse(), id="id").found == plain
    of_counts = searched(counts, frequency="len").found
    assert [(each.filter, each.rows, each.p_value) for each in of_counts] == [
        (each.filter, each.rows, pytest.approx(each.p_value, rel=1e-6, abs=0)) for each in plain
    ]


def test_long_data_is_searched_in_the_columns_that_its_models_share():
    wide = labelled(features(), NORTH).with_row_index("id")
    rows = wide.unpivot(["old", "new"], index=["id", "region", "age", "y"], variable_name="model")
    rows = rows.with_columns(latency=pl.int_range(pl.len()) % 7)
    evaluation = searched(rows, id="id", long="model", models={"*": "value"})
    assert evaluation.found == searched(wide, id="id").found != []
    assert "latency (differs within one id or query)" in findings(evaluation)["search"].message


def _numbers(rows, **keys):
    random = np.random.default_rng(0)
    rows = rows.with_columns(y=random.poisson(3, len(rows)), old=3.0, new=pl.when(NORTH).then(6.0).otherwise(3.0))
    return rows.with_columns(low=pl.col("new") - 2, old_low=1.0), keys


def _classes(rows, dtype, **keys):
    return labelled(rows, NORTH).with_columns(dtype(pl.col(name)).alias(name) for name in ("y", "old", "new")), keys


def _queries(rows):
    queries = labelled(rows, NORTH).with_row_index("query")
    items = pl.concat([queries.with_columns(item=0), queries.with_columns(pl.col("y", "old", "new") ^ 1, item=1)])
    return items, {"task": "ranking", "query": "query", "id": "item", "search": "all"}


QUANTILES = {"old": {"quantiles": {0.1: "old_low", 0.6: "old"}}, "new": {"quantiles": {0.1: "low", 0.6: "new"}}}
OF_EACH_TASK = {
    "accuracy": lambda rows: _classes(rows, lambda label: label.cast(pl.String), task="multiclass"),
    "subset_accuracy": lambda rows: _classes(
        rows, lambda label: pl.concat_list(label.cast(pl.String)), task="multilabel"
    ),
    "mrr(k=1)": _queries,
    "mae": lambda rows: _numbers(rows, task="forecast"),
    "crps": lambda rows: _numbers(rows, task="regression", models=QUANTILES),
    "poisson_deviance": lambda rows: _numbers(rows, task="count"),
}


@pytest.mark.parametrize("metric", OF_EACH_TASK)
def test_each_tasks_loss_is_that_of_its_metric(metric):
    rows, keys = OF_EACH_TASK[metric](features(1200))
    gates = [{"metric": metric, "max_degradation": 0, "slices": "found", "models": ["new"]}]
    evaluation = searched(rows, gates=gates, metrics=[metric], examples={"rows": 1}, **({"search": ["region"]} | keys))
    (found,) = (each for each in evaluation.found if each.kind == "regressed")
    (verdict,) = (each for each in evaluation.gates if each.slice == {"(found)": "region = 'n'"})
    assert (found.metric, abs(found.observed)) == (metric, pytest.approx(verdict.value))
    assert evaluation.examples[0].kind == "worst"


def test_each_score_has_its_own_slices_and_flips():
    is_old = pl.col("age") >= 70
    rows = features().with_columns(a_old=1, b_old=1, a_new=~NORTH, b_new=~is_old)
    models = {"old": "{score}_old", "new": "{score}_new"}
    keys = {"task": "scores", "target": None, "scores": {"a": "higher", "b": "higher"}, "models": models}
    evaluation = searched(rows, **keys)
    regressed = {each.metric: each.filter for each in evaluation.found if each.kind == "regressed"}
    assert regressed == {"mean(of=a)": "region = 'n'", "mean(of=b)": "age >= 70"}
    assert [each.to_wrong for each in evaluation.flips] == [rows.filter(each).height for each in (NORTH, is_old)]


def test_what_has_no_loss_is_refused():
    with pytest.raises(ConfigError, match="the task series has none"):
        run(features(), task="series", target="age", models=None, baseline=None)
    scores = labelled(features(), NORTH).with_columns(pl.col("old", "new") + pl.col("age"))
    with pytest.raises(ConfigError, match=r"model 'old' has none.*set `threshold`"):
        run(scores, metrics=["roc_auc"])


@pytest.mark.parametrize("name", simulations.WITHOUT_A_SLICE)
def test_nothing_is_found_where_no_slice_stands_out(name):
    assert simulations.false_reports(simulations.WITHOUT_A_SLICE[name], runs=2) == 0


def test_the_planted_slice_is_found_and_its_interval_holds_the_truth():
    recovery = simulations.recovery(simulations.PLANTED["A level and a tail; one model, labels"], runs=8)
    assert recovery.found >= 0.75
    assert recovery.covered == 1
    assert recovery.flattery < recovery.flattery_of_observed
