"""Values against trec_eval, scikit-learn and every order of tied items; and the query as the unit."""

import math
from datetime import date, timedelta
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import ndcg_score

from evalflow.data import groups, shuffling
from evalflow.reports import render_html
from evalflow.reports.result import Result
from tests.helpers import comparison, findings, record, value
from tests.ranking.support import RUNS, TREC_NAMES, apart, by_query, evaluate, expected, make_rows, numbers, values

ROWS = make_rows()
METRICS = list(TREC_NAMES)
LOOKED_UP = {"column": "y", "dataset": "qrels"}


def exactly(numbers):
    return pytest.approx(numbers, rel=1e-9, abs=1e-12)


def layouts(rows):
    judged, runs = apart(rows)
    own_run = RUNS | {"old": "score"}
    long = pl.concat(run.with_columns(system=pl.lit(name)) for name, run in runs.items())
    return {
        "long": (long, {"others": {"qrels": judged}, "target": LOOKED_UP, "long": "system", "models": {"*": "score"}}),
        "one table": (rows, {}),
        "judgements first": (judged, {"others": runs, "models": RUNS}),
        "a run first": (
            runs["old"],
            {"others": {"qrels": judged, "new": runs["new"]}, "models": own_run, "target": LOOKED_UP},
        ),
        "scores first": (rows.drop("y"), {"others": {"qrels": judged}, "target": LOOKED_UP, "id": ["query", "item"]}),
        "queries first": (
            rows.select("query").unique(),
            {"others": {"qrels": judged, **runs}, "models": RUNS, "target": LOOKED_UP},
        ),
    }


@pytest.mark.parametrize("layout", layouts(ROWS))
def test_every_layout_gives_the_values_of_trec_eval(layout):
    main, keys = layouts(ROWS)[layout]
    found = evaluate(main, metrics=METRICS, **keys)
    assert values(found) == exactly(expected(ROWS))
    assert found.rows == len(by_query(ROWS, "old")) == 60 - found.dropped_rows < 60
    assert f"{found.dropped_rows} without a relevant item" in findings(found)["rows_dropped"].message


@pytest.mark.parametrize("layout", layouts(ROWS))
def test_an_unanswered_query_counts_as_zero(layout):
    rows = ROWS.with_columns(
        old=pl.when(pl.col("query") % 7 > 0).then("old"), new=pl.when(pl.col("query") > 9).then("new")
    )
    main, keys = layouts(rows)[layout]
    found = evaluate(main, metrics=[*METRICS, "answer_rate"], **keys)
    answered = [int(query) > 9 for query in by_query(rows, "new")]
    assert {key: each for key, each in values(found).items() if key[1] in METRICS} == exactly(expected(rows))
    assert value(found, "answer_rate", "new") == exactly(np.mean(answered))
    assert findings(found)["unanswered_queries"].prominent
    assert f"new retrieved nothing for {answered.count(False)} queries" in findings(found)["unanswered_queries"].message


@pytest.mark.parametrize("layout", ["one table", "judgements first"])
def test_neither_the_order_of_rows_nor_their_portions_change_a_digit(layout, monkeypatch):
    rows = ROWS.with_columns(pl.col("old", "new").round())
    main, keys = layouts(rows)[layout]
    keys |= {"slices": ["region"], "weight": "w"}
    whole = numbers(evaluate(main, **keys))
    monkeypatch.setattr(groups, "PORTION_BYTES", 15_000)
    monkeypatch.setattr(shuffling, "MEMORY_BYTES", 20_000)
    assert numbers(evaluate(main, **keys)) == whole
    assert numbers(evaluate(main.sample(fraction=1, shuffle=True, seed=0), **keys)) == exactly(whole)


def test_trec_files_beside_a_table_of_queries(tmp_path):
    judged, runs = apart(ROWS)
    (tmp_path / "qrels.txt").write_text("".join(f"{q} 0 {item} {y}\n" for q, item, y, *_ in judged.rows()))
    for name, run in runs.items():
        (tmp_path / f"{name}.run").write_text("".join(f"{q} Q0 {item} 0 {s!r} {name}\n" for q, item, s in run.rows()))
    files = {"qrels": tmp_path / "qrels.txt", "old": tmp_path / "old.run", "new": tmp_path / "new.run"}
    queries = ROWS.select("query", "region").unique()  # its ids are integers, and those of the files text
    target = {"column": "relevance", "dataset": "qrels"}
    found = evaluate(queries, others=files, models=RUNS, target=target, metrics=METRICS, slices=["region"])
    assert values(found, region="region 1") == exactly(expected(ROWS.filter(region="region 1")))


def test_exponential_gain_is_that_of_scikit_learn():
    random = np.random.default_rng(1)
    y, scores = random.integers(0, 5, (30, 12)), random.normal(size=(30, 12)).round(1)  # it averages over ties too
    rows = {"query": np.repeat(np.arange(30), 12), "y": y.ravel(), "s": scores.ravel()}
    metrics = ["ndcg(gain=exponential)", "ndcg(k=4, gain=exponential)"]
    found = evaluate(rows, id=None, models={"m": "s"}, baseline=None, metrics=metrics)
    assert list(values(found).values()) == exactly([ndcg_score(2**y - 1, scores, k=k) for k in (None, 4)])


def by_definition(grades, all_grades, k):
    top = grades[:k]
    ranks = [rank for rank, grade in enumerate(top, 1) if grade > 0]
    relevant = sum(grade > 0 for grade in all_grades)

    def dcg(grades):
        return sum(grade / math.log2(rank + 1) for rank, grade in enumerate(grades[:k], 1))

    return {
        "ndcg": dcg(top) / dcg(sorted(all_grades, reverse=True)),
        "mrr": 1 / ranks[0] if ranks else 0,
        "map": sum(found / rank for found, rank in enumerate(ranks, 1)) / relevant,
        "recall": len(ranks) / relevant,
        "precision": len(ranks) / k,
        "hit_rate": bool(ranks),
    }


def test_tied_scores_give_the_mean_over_every_order():
    random = np.random.default_rng(2)
    grades = random.choice([0, 0, 1, 2], (25, 7))
    grades[:, 6] = 1  # which is not retrieved
    scores = random.integers(0, random.integers(1, 4, (25, 1)), (25, 7)) / 10
    scores[:, 6] = np.nan
    rows = {"query": np.repeat(np.arange(25), 7), "y": grades.ravel(), "s": scores.ravel()}
    cutoffs = (1, 2, 4, 10)
    metrics = [f"{name}(k={k})" for name in by_definition([], [1], 1) for k in cutoffs]
    found = evaluate(
        rows, id=None, models={"m": "s"}, baseline=None, metrics=[*metrics, "mrr", "map"], slices=["query"]
    )
    for query, (y, s) in enumerate(zip(grades.tolist(), scores.tolist(), strict=True)):
        orders = [each for each in permutations(range(6)) if [s[at] for at in each] == sorted(s[:6], reverse=True)]
        ours = values(found, query=str(query))
        for k in cutoffs:
            means = pl.DataFrame([by_definition([y[at] for at in each], y, k) for each in orders], strict=False).mean()
            assert [ours["m", f"{name}(k={k})"] for name in means.columns] == exactly(means.row(0))
        assert [ours["m", "mrr"], ours["m", "map"]] == exactly([ours["m", "mrr(k=10)"], ours["m", "map(k=10)"]])
    assert "tied_scores" in findings(found)


def test_scores_that_differ_in_the_last_bit_are_not_tied():
    rows = {"query": [1, 1, 2, 2], "item": [1, 2, 1, 2], "y": [1, 0, 1, 0]}
    rows |= {"old": [1.0, np.nextafter(1, 2), 0.0, 5e-324], "new": [np.nextafter(1, 2), 1.0, 0.0, -0.0]}
    assert values(evaluate(rows, metrics=["mrr"])) == {("old", "mrr"): 0.5, ("new", "mrr"): (1 + 0.75) / 2}


@pytest.mark.parametrize("first", [0, 1])
def test_ranks_give_what_their_scores_do(first):
    ranked = ROWS.with_columns(pl.col("old", "new").rank(descending=True).over("query") + first - 1)
    models = {name: {"rank": name} for name in ("old", "new")}
    assert values(evaluate(ranked, models=models, metrics=METRICS)) == exactly(expected(ROWS))
    if first:  # they also place the relevant items where no others are listed
        assert values(evaluate(ranked.filter(pl.col("y") > 0), models=models, metrics=METRICS)) == exactly(
            expected(ROWS)
        )


def test_weights_and_frequencies_are_those_of_queries():
    weights = {str(query): w for query, w in ROWS.select("query", "w").rows()}
    assert values(evaluate(ROWS, metrics=METRICS, weight="w")) == exactly(expected(ROWS, weights))
    counted = evaluate(ROWS, metrics=METRICS, frequency="w")
    assert values(counted) == exactly(expected(ROWS, weights))
    assert counted.rows == sum(weights[query] for query in by_query(ROWS, "old"))


def test_the_interval_of_a_difference_is_that_of_a_paired_t_test_on_queries():
    rows = make_rows(300)
    old, new = ([each["ndcg"] for each in by_query(rows, model).values()] for model in ("old", "new"))
    found = comparison(evaluate(rows, metrics=["ndcg"]), "ndcg")
    assert (found.low, found.high) == pytest.approx(tuple(stats.ttest_rel(new, old).confidence_interval()), rel=0.003)


@pytest.mark.parametrize("key", ["cluster", "time"])
def test_copies_of_a_query_add_nothing_within_a_cluster_or_a_day(key):
    copies = pl.concat(ROWS.with_columns(copy=copy) for copy in range(9))
    days = {query: date(2026, 1, 1) + timedelta(query) for query in range(60)}
    copies = copies.with_columns(day=pl.col("query").replace_strict(days))
    alone = record(evaluate(ROWS, metrics=["map"]), "map", "new")
    together = record(evaluate(copies, query=["query", "copy"], metrics=["map"], **{key: "day"}), "map", "new")
    assert 0.9 < (together.high - together.low) / (alone.high - alone.low) < 1.6


def test_equal_tops_prove_little_however_the_lists_differ_below():
    rows = make_rows(200).with_columns(rank=pl.col("old").rank(descending=True).over("query"))
    rows = rows.with_columns(new=pl.when(pl.col("rank") <= 2).then("old").otherwise(-100 - pl.col("old")))
    best = rows.filter(pl.col("rank") == 1, pl.col("y") > 0)["query"][0]
    rows = rows.with_columns(new=pl.when(query=best, rank=2).then(99).otherwise("new"))  # one query differs at the top
    found = comparison(evaluate(rows, metrics=["ndcg(k=2)"]), "ndcg(k=2)")
    assert found.low < 6 * found.value < 0  # Student's interval would end at three times the difference


def test_gates_and_reports_count_queries():
    gates = [
        {"metric": "mrr", "min": 0, "slices": ["region"], "min_rows": 30},
        {"metric": "map", "min": value(evaluate(ROWS), "map", "new") - 0.01, "mode": "strict"},
    ]
    found = evaluate(ROWS, gates=gates)
    queries = len(by_query(ROWS.filter(region="region 0"), "old"))
    assert found.gates[0].message == f"Skipped: {queries} queries, fewer than min_rows 30."
    assert f"queries would prove it (there are {found.rows})" in found.gates[-1].message
    assert f"{found.rows} queries of main" in render_html(Result(name="r", status="failed", evaluations=[found]))


def test_the_curves_pass_through_the_metrics():
    metrics = {"nDCG by cutoff": "ndcg", "Recall by cutoff": "recall"}
    cutoffs = ["1", "3", "5", "10", "20", "50"]
    ids = [f"{name}(k={k})" for name in metrics.values() for k in cutoffs]
    found = evaluate(ROWS.with_columns(pl.col("new").round(1)), metrics=ids)
    for chart in found.figures[:2]:
        for trace in chart.traces:
            assert trace.x == cutoffs
            of_metrics = [value(found, f"{metrics[chart.title]}(k={k})", trace.model) for k in cutoffs]
            assert trace.y == pytest.approx(of_metrics, abs=1e-4)


def test_much_of_the_top_unjudged_is_a_finding():
    rows = {"query": [1] * 12, "item": range(12), "y": [1, 0] + [None] * 9 + [0], "old": [2, 1] + [None] * 10}
    found = evaluate(rows | {"new": [2] * 8 + [1] * 4})  # 6 of the first 8, and three quarters of the next 2
    (finding,) = (each for each in found.findings if each.code == "unjudged_items")
    assert (finding.model, finding.prominent) == ("new", True)
    assert finding.message.startswith("75% of the first 10 items")
