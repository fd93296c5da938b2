"""Input that would give a wrong number, or let a worse ranker pass."""

import polars as pl
import pytest

import evalflow
from evalflow.errors import ConfigError, DataError
from tests.helpers import findings
from tests.ranking.support import RUNS, TREC_NAMES, apart, evaluate, expected, make_rows, values

ROWS = make_rows()
JUDGED, RUN_ROWS = apart(ROWS)
NO_WORSE = [{"metric": "map", "max_degradation": 0}]
LOOKED_UP = {"column": "y", "dataset": "qrels"}


def changed(column, value, row=1):
    return ROWS.with_columns(pl.when(pl.int_range(pl.len()) == row).then(pl.lit(value)).otherwise(column).alias(column))


@pytest.mark.parametrize(
    ("rows", "keys", "message"),
    [
        (changed("item", ROWS["item"][0]), {}, rf"'item' is repeated in 1 query: .*row 2 \(0/{ROWS['item'][0]}\)"),
        (changed("item", None), {}, "'item' is empty in 1 query"),
        (changed("query", None), {}, "'query' is empty in 1 query"),
        (changed("region", "moon"), {"slices": ["region"]}, r"'region' varies in 1 query: .*row 2 \(0/moon\)"),
        (changed("w", 9), {"weight": "w"}, "'w' varies in 1 query"),
        (changed("w", 9), {"frequency": "w"}, "'w' varies in 1 query"),
        (changed("w", 9), {"cluster": "w"}, "'w' varies in 1 query"),
        (changed("w", 9), {"time": "w"}, "'w' varies in 1 query"),
        (ROWS, {"slices": [{"column": "y", "bins": [1]}]}, "'y' varies in"),
        (ROWS.with_columns(w=pl.col("query") - 2), {"weight": "w"}, "'w' is negative in 2 queries"),
        (changed("new", float("inf")), {}, "'new' is infinite in 1 query"),
        (ROWS.with_columns(y=0), {}, "No query of dataset 'main' has a relevant item"),
        (ROWS.with_columns(new=None), {}, "'new' has no score in any query"),
        (ROWS.clear(), {}, "has no rows"),
        (ROWS, {"max_missing": {"target": "1%"}}, "of the queries lack a target, and 1% may"),
    ],
)
def test_bad_rows(rows, keys, message):
    with pytest.raises(DataError, match=message):
        evaluate(rows, **keys)


@pytest.mark.parametrize("name", ["main", "new"])
def test_a_repeat_is_placed_in_its_own_dataset(name):
    datasets = {"main": JUDGED, **RUN_ROWS}
    datasets[name] = pl.concat([datasets[name], datasets[name].head(1)])
    with pytest.raises(
        DataError, match=f"Dataset '{name}': 'item' is repeated in 1 query: .*row {len(datasets[name])}"
    ):
        evaluate(datasets["main"], others=datasets, models=RUNS)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"query": []}, "query"),
        ({"id": "query"}, "this is only the query"),
        ({"target": LOOKED_UP | {"key": "region"}, "others": {"qrels": JUDGED}}, "looked up by `query` and `id`"),
        ({"metrics": ["recall"]}, "needs the argument 'k'"),
        ({"metrics": ["ndcg(k=0)"]}, "k=0 is not valid"),
        ({"metrics": ["ndcg(gain=square)"]}, "'linear' or 'exponential'"),
        ({"models": {"old": "old", "new": {"fit": "ols", "features": ["w"]}}}, "does not fit the task ranking"),
    ],
)
def test_bad_configs(keys, message):
    with pytest.raises(ConfigError, match=message):
        evaluate(ROWS, **keys)


def test_a_baseline_with_a_damaged_run_sets_no_bound():
    cut_short = RUN_ROWS | {"old": RUN_ROWS["old"].filter(pl.col("query") < 30)}
    with pytest.raises(DataError, match=r"Model 'old' has no score in \d+ queries.*max_missing"):
        evaluate(JUDGED, others=cut_short, models=RUNS, gates=NO_WORSE)
    allowed = evaluate(JUDGED, others=cut_short, models=RUNS, gates=NO_WORSE, max_missing={"prediction": "60%"})
    assert allowed.rows == evaluate(ROWS).rows
    misspelt = RUN_ROWS | {"old": RUN_ROWS["old"].with_columns(pl.col("item").str.to_uppercase())}
    with pytest.raises(DataError, match="none of its first 10 items is judged"):
        evaluate(JUDGED, others=misspelt, models=RUNS, gates=NO_WORSE)


def test_a_candidate_cannot_pass_by_answering_only_easy_queries():
    easy = ROWS.filter(pl.col("new") == pl.col("new").max().over("query"), pl.col("y") > 0)["query"].head(10)
    runs = RUN_ROWS | {"new": RUN_ROWS["new"].filter(pl.col("query").is_in(easy.implode()))}
    assert evaluate(JUDGED, others=runs, models=RUNS, gates=NO_WORSE).status == "failed"
    models = {"old": RUNS["old"], "new": "score"}
    keys = {"others": {"qrels": JUDGED, "old": runs["old"]}, "models": models, "target": LOOKED_UP, "gates": NO_WORSE}
    assert evaluate(runs["new"], **keys).status == "failed"
    with pytest.raises(DataError, match=r"has no row in \d+ queries.*its 'w' is unknown"):
        evaluate(runs["new"].with_columns(w=1), slices=["w"], **keys)


def filtered(condition, frames, **keys):
    evaluation = {"task": "ranking", "dataset": "main", "query": "query", "id": "item", "metrics": list(TREC_NAMES)}
    config = {"datasets": {"main": {"filter": condition}}, "evaluations": {"e": evaluation | keys}}
    return evalflow.run(config, data=frames).evaluations[0]


def test_a_filter_chooses_queries_unless_it_reads_the_scores():
    frames = {"main": ROWS.drop("y"), "qrels": JUDGED}
    keys = {"models": {"old": "old", "new": "new"}, "target": LOOKED_UP}
    of_region = filtered("region = 'region 1'", frames, **keys)
    assert values(of_region) == pytest.approx(expected(ROWS.filter(region="region 1")))
    confident = ROWS.with_columns(pl.when(pl.col("new") > 2).then(name) for name in ("old", "new"))
    assert values(filtered("new > 2", frames, **keys)) == pytest.approx(expected(confident))


@pytest.mark.parametrize("target", ["y", LOOKED_UP])
def test_a_filter_chooses_queries_of_long_data(target):
    long = ROWS.unpivot(["old", "new"], index=["query", "item", "y", "region"])
    frames = {"main": long} | ({} if target == "y" else {"qrels": JUDGED})
    found = filtered("region = 'region 1'", frames, long="variable", models={"*": "value"}, target=target)
    assert values(found) == pytest.approx(expected(ROWS.filter(region="region 1")))


def test_a_filter_on_the_judgements_takes_nothing_from_a_run():
    found = filtered("y > 0", {"main": JUDGED, **RUN_ROWS}, models=RUNS, target="y")
    assert values(found) == pytest.approx(expected(ROWS))


def test_queries_that_only_another_dataset_has_are_counted():
    found = evaluate(JUDGED.filter(pl.col("query") > 4), others=RUN_ROWS, models=RUNS)
    assert "5 more queries" in findings(found)["queries_unjudged"].message
    found = evaluate({"query": range(50)}, others={"qrels": JUDGED, **RUN_ROWS}, models=RUNS, target=LOOKED_UP)
    left_out = JUDGED.filter(pl.col("query") >= 50, pl.col("y") > 0)["query"].n_unique()
    assert f"{left_out} more queries" in findings(found)["labels_unused"].message


def test_ranks_are_not_taken_for_scores():
    ranked = ROWS.with_columns(place=pl.col("new").rank(descending=True).over("query"))
    ranked = ranked.with_columns(old_rank="place", points=pl.col("new").rank().over("query"))

    def with_old(model):
        return values(evaluate(ranked, models={"old": model, "new": "new"}, metrics=["map"]))

    with pytest.raises(DataError, match=r"seems to hold ranks.*\{rank: old_rank\}"):
        with_old({"score": "old_rank"})
    with pytest.raises(DataError, match=r"as ranks do. Write `\{rank: place\}`"):
        with_old("place")
    assert with_old({"score": "place"})["old", "map"] < with_old("points")["old", "map"] == expected(ROWS)["new", "map"]


@pytest.mark.parametrize(
    ("ranks", "message"),
    [
        ([1, 0, 0], "has ranks of 0"),
        ([1, 2, -1], "is no rank"),
        ([0.3, 0.4, 0.9], "is no rank"),
        ([1, 999, 999], "has both ties and gaps"),
    ],
)
def test_ranks_that_may_stand_for_something_else(ranks, message):
    rows = {"query": [1] * 3, "item": [1, 2, 3], "y": [0, 1, 1], "r": ranks}
    with pytest.raises(DataError, match=message):
        evaluate(rows, models={"m": {"rank": "r"}}, baseline=None)


@pytest.mark.parametrize(("mode", "status"), [("lenient", "skipped"), ("point", "failed")])
def test_a_slice_without_a_relevant_item_has_no_value(mode, status):
    rows = ROWS.with_columns(y=pl.when(region="region 0").then(0).otherwise("y"))
    found = evaluate(rows, gates=[{"metric": "mrr", "min": 0.1, "slices": ["region"], "mode": mode}])
    assert [each.status for each in found.gates] == [status, "passed", "passed"]


def test_queries_that_are_derived_anew_fail_a_gate_against_an_earlier_run(tmp_path):
    ROWS.write_parquet(tmp_path / "rows.parquet")

    def run(derived, **options):
        gate = {"metric": "mrr", "against": "pinned", "max_degradation": 0.5}
        evaluation = {"task": "ranking", "query": "session", "target": "y", "models": {"m": "new"}, "gates": [gate]}
        dataset = {"path": str(tmp_path / "rows.parquet"), "columns": {"session": derived}}
        config = {"name": "r", "datasets": {"d": dataset}, "evaluations": {"e": evaluation}}
        return evalflow.run(config | {"history": str(tmp_path / "history.sqlite")}, **options)

    run("query", new_baseline=True)
    assert run("query").status == "passed"
    assert "derived column 'session'" in run("query % 5").evaluations[0].gates[0].message


def test_a_table_of_only_relevant_items_is_a_finding():
    assert findings(evaluate(ROWS.filter(pl.col("y") > 0)))["only_relevant_items"].prominent


@pytest.mark.parametrize(("grades", "metric"), [([1, 1, 1], "ndcg(k=2)"), ([5, 3, 1], "mrr")], ids=["clicks", "stars"])
def test_a_gate_that_any_order_passes_is_refused(grades, metric):
    rows = pl.DataFrame({"query": 1, "item": [1, 2, 3], "y": grades, "old": [0.9, 0.5, 0.1], "new": [0.1, 0.5, 0.9]})
    gates = [{"metric": metric, "min": 0.9}]
    with pytest.raises(DataError, match="is the same for any order"):
        evaluate(rows, gates=gates)
    for y in 0, None:
        wrong_first = pl.DataFrame([(1, 4, y, 0.0, 1.0)], schema=rows.schema, orient="row")
        assert evaluate(pl.concat([rows, wrong_first]), gates=gates).status == "failed"


def test_ratings_alone_can_gate_ndcg():
    rows = pl.DataFrame({"query": 1, "item": [1, 2], "y": [5, 1], "old": [0.9, 0.1], "new": [0.1, 0.9]})
    assert evaluate(rows, gates=[{"metric": "ndcg", "max_degradation": 0}]).status == "failed"


def test_a_cutoff_after_an_at_sign_is_shown_its_spelling():
    with pytest.raises(ConfigError, match=r"as in ndcg\(k=10\)"):
        evaluate(ROWS, metrics=["NDCG@5"])


NO_WORSE = [{"metric": "ndcg(k=10)", "max_degradation": 0.01}]


def test_one_irrelevant_row_does_not_make_a_table_of_clicks_tell_orders_apart():
    clicks = pl.concat([ROWS.filter(pl.col("y") > 0), ROWS.filter(y=0).head(1)]).with_columns(y=pl.col("y").clip(0, 1))
    clicks = clicks.drop_nulls()
    with pytest.raises(DataError, match="is relevant in all but 1 query"):
        evaluate(clicks, gates=NO_WORSE)
    assert findings(evaluate(clicks))["only_relevant_items"].prominent


def test_tied_ranks_need_the_irrelevant_items():
    constant = ROWS.with_columns(old=1, new=pl.col("new").rank("ordinal", descending=True).over("query"))
    models = {name: {"rank": name} for name in ("old", "new")}
    assert values(evaluate(constant, models=models))["old", "mrr"] < 0.6
    with pytest.raises(DataError, match="'old' has tied ranks, and only relevant items"):
        evaluate(constant.filter(pl.col("y") > 0), models=models)


def test_whole_numbers_that_floats_merge_are_not_taken_for_ties():
    rows = {"query": [1, 1], "item": [1, 2], "y": [1, 0], "new": [0.2, 0.1]}
    with pytest.raises(DataError, match="'old' has ties beside whole numbers of 16 digits"):
        evaluate(rows | {"old": [2**53 + 1, 2**53]})
    assert values(evaluate(rows | {"old": [2**60, 2**53]}, metrics=["mrr"]))["old", "mrr"] == 1


def test_a_distance_is_no_baseline():
    rows = ROWS.with_columns(old=-pl.col("new"))
    with pytest.raises(DataError, match=r"clearly worse order than chance.*`score: -old`"):
        evaluate(rows, gates=NO_WORSE)
    with pytest.raises(DataError, match="clearly worse order than chance"):
        evaluate(rows, gates=NO_WORSE, models={"old": {"score": "old"}, "new": "new"})
    assert evaluate(rows, gates=NO_WORSE, baseline="new").status == "failed"


def test_a_baseline_that_was_cut_to_its_first_item_is_a_finding():
    is_first = pl.col("old") == pl.col("old").max().over("query")
    assert findings(evaluate(ROWS.with_columns(old=pl.when(is_first).then("old"))))["short_baseline"].prominent
    assert "short_baseline" not in findings(evaluate(ROWS))


@pytest.mark.parametrize("metric", ["ndcg(k=10)", "ndcg(k=2)", "mrr"])
def test_a_gate_cannot_compare_beyond_the_lists_of_a_baseline_that_was_cut(metric):
    is_first = pl.col("old").rank("ordinal", descending=True).over("query") == 1
    cut = ROWS.with_columns(old=pl.when(is_first).then("old"))
    with pytest.raises(DataError, match=r"at most 1 item in a query.*compare at k=1"):
        evaluate(cut, gates=[{"metric": metric, "max_degradation": 0}])
    within = [{"metric": "ndcg(k=1)", "max_degradation": 1}, {"metric": metric, "min": 0}]
    assert evaluate(cut, gates=within).status == "passed"


def test_unjudged_items_count_only_within_the_places_that_their_ranks_give():
    ranks = list(range(2, 22, 2))
    rows = {"query": [1] * 10, "item": ranks, "y": [1, 0, 0, 0, 0, *[None] * 5], "old": ranks, "new": ranks}
    models = {name: {"rank": name} for name in ("old", "new")}
    assert "unjudged_items" not in findings(evaluate(rows, models=models))
    assert "50%" in findings(evaluate(rows))["unjudged_items"].message


def test_ranks_beyond_the_top_do_not_hide_a_baseline_whose_ids_match_nothing():
    judged = pl.DataFrame({"query": [1, 1], "item": ["a", "b"], "y": [1, 0]})
    runs = {"old": judged.select("query", item="x" + pl.col("item"), place=pl.Series([11, 12]))}
    runs["new"] = judged.select("query", "item", place=pl.Series([1, 2]))
    models = {name: {"dataset": name, "rank": "place"} for name in runs}
    with pytest.raises(DataError, match="none of its first 10 items is judged"):
        evaluate(judged, others=runs, models=models, gates=NO_WORSE)
