"""Rankings to test with, and their values from trec_eval."""

import numpy as np
import polars as pl
import pytrec_eval

from tests import helpers

TREC_NAMES = {
    "ndcg": "ndcg",
    "ndcg(k=5)": "ndcg_cut_5",
    "mrr": "recip_rank",
    "map": "map",
    "map(k=5)": "map_cut_5",
    "recall(k=5)": "recall_5",
    "precision(k=20)": "P_20",
    "hit_rate(k=5)": "success_5",
}
TWO_MODELS = {"models": {"old": "old", "new": "new"}, "baseline": "old"}
RUNS = {name: {"dataset": name, "score": "score"} for name in ("old", "new")}


def evaluate(rows, **keys):
    """A key that is None is left out."""
    keys = {"task": "ranking", "query": "query", "id": "item", **TWO_MODELS, **keys}
    return helpers.evaluate(rows, **{key: value for key, value in keys.items() if value is not None})


def make_rows(queries=60, seed=0):
    """Lists of uneven length, in which some items are unjudged, and each model leaves some out."""
    random = np.random.default_rng(seed)
    lengths = random.integers(1, 30, queries)
    query = np.repeat(np.arange(queries), lengths)
    count = len(query)
    y = random.choice([-1, 0, 1, 2, 3], count, p=[0.05, 0.7, 0.1, 0.1, 0.05])
    # trec_eval holds scores in 32 bits.
    scores = {
        name: (gap * y + random.normal(size=count)).astype(np.float32) for name, gap in (("old", 0.3), ("new", 1))
    }
    item = np.concatenate([random.permutation(40)[:length] for length in lengths])
    rows = pl.DataFrame({"query": query, "item": item, "y": y, **scores})
    is_first = pl.col("query").is_first_distinct()
    return rows.with_columns(
        *(pl.when(is_first | pl.Series(random.random(count) > 0.2)).then(name) for name in ("y", "old", "new")),
        item=pl.format("d{}", "item"),
        region=pl.format("region {}", pl.col("query") % 3),
        w=1 + pl.col("query") % 4,
    )


def apart(rows):
    """The judgements, and each model's run, in orders of their own."""
    runs = {name: rows.select("query", "item", score=name).drop_nulls().sort("score") for name in ("old", "new")}
    return rows.drop("old", "new").drop_nulls("y"), runs


def by_query(rows, model):
    """trec_eval's values for each query that has a relevant item. One with no score gets 0, as under its option -c."""

    def nested(column):
        lists = rows.drop_nulls(column).group_by(pl.col("query").cast(pl.String)).agg("item", column)
        return {query: dict(zip(items, values, strict=True)) for query, items, values in lists.rows()}

    qrels = {query: grades for query, grades in nested("y").items() if max(grades.values()) > 0}
    found = pytrec_eval.RelevanceEvaluator(qrels, set(TREC_NAMES.values())).evaluate(nested(model))
    zeros = dict.fromkeys(TREC_NAMES.values(), 0.0)
    return {query: found.get(query, zeros) for query in sorted(qrels)}


def expected(rows, weights=None):
    means = {}
    for model in ("old", "new"):
        values = by_query(rows, model)
        of_queries = weights and [weights[query] for query in values]
        for metric, name in TREC_NAMES.items():
            means[model, metric] = np.average([each[name] for each in values.values()], weights=of_queries)
    return means


def values(evaluation, **slice):
    return {(each.model, each.metric): each.value for each in evaluation.metrics if each.slice == slice}


def numbers(evaluation):
    records = [*evaluation.metrics, *evaluation.comparisons]
    return [getattr(each, part) for each in records for part in ("value", "low", "high")]
