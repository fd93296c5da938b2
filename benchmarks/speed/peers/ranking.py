"""Job K with other tools: `python ranking.py PEER FILE` prints [model, metric, slice, value] as JSON."""

import json
import sys

import polars as pl

MODELS = ("champion", "candidate")
TREC_NAMES = {"ndcg(k=10)": "ndcg_cut_10", "mrr": "recip_rank", "map": "map", "recall(k=10)": "recall_10"}


def ranking_polars(path):
    """The usual way: sort by query and score, number the places, and aggregate. It checks nothing."""
    rows = pl.scan_parquet(path).select("query", "y", *MODELS).collect().lazy()
    rank = pl.col("rank")
    is_relevant = pl.col("y") > 0

    def ranked_by(rows, column):
        ordered = rows.sort("query", column, descending=[False, True])
        return ordered.with_columns(rank=pl.int_range(1, pl.len() + 1).over("query")).filter(is_relevant)

    dcg = (pl.col("y") / (rank + 1).log(2)).filter(rank <= 10).sum()
    ideal = ranked_by(rows.filter(is_relevant), "y").group_by("query").agg(ideal=dcg).collect()
    for model in MODELS:
        of_query = [dcg, 1 / rank.min(), (pl.int_range(1, pl.len() + 1) / rank).mean(), (rank <= 10).mean()]
        values = ranked_by(rows, model).group_by("query").agg(**dict(zip(TREC_NAMES, of_query, strict=True))).collect()
        means = values.join(ideal, on="query").with_columns(pl.col("ndcg(k=10)") / pl.col("ideal")).mean()
        yield from ([model, metric, "", means[metric].item()] for metric in TREC_NAMES)


def ranking_polars_tuned(path):
    """Ranks within each query without sorting the rows, and goes on with the relevant items alone."""
    ranks = {model: pl.col(model).rank("ordinal", descending=True).over("query") for model in MODELS}
    relevant = pl.scan_parquet(path).select("query", "y", **ranks).filter(pl.col("y") > 0).collect()

    def dcg(rank):
        return (pl.col("y") / (rank + 1).log(2)).filter(rank <= 10).sum()

    ideal = dcg(pl.col("y").rank("ordinal", descending=True))
    for model in MODELS:
        rank = pl.col(model)
        of_query = [dcg(rank) / ideal, 1 / rank.min(), (rank.rank("ordinal") / rank).mean(), (rank <= 10).mean()]
        means = relevant.group_by("query").agg(**dict(zip(TREC_NAMES, of_query, strict=True))).drop("query").mean()
        yield from ([model, metric, "", value] for metric, value in means.row(0, named=True).items())


def ranking_pytrec_eval(path):
    import pytrec_eval

    def nested(rows, column):
        lists = rows.group_by("query").agg("item", column).iter_rows()
        return {query: dict(zip(items, values, strict=True)) for query, items, values in lists}

    rows = pl.read_parquet(path).cast({"query": pl.String, "item": pl.String})
    evaluator = pytrec_eval.RelevanceEvaluator(nested(rows.filter(pl.col("y") > 0), "y"), set(TREC_NAMES.values()))
    for model in MODELS:
        of_queries = evaluator.evaluate(nested(rows, model)).values()
        for metric, name in TREC_NAMES.items():
            yield [model, metric, "", sum(each[name] for each in of_queries) / len(of_queries)]


if __name__ == "__main__":
    print(json.dumps(list(globals()[sys.argv[1]](*sys.argv[2:]))))
