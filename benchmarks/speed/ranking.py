"""Job K: two rankers on 100,000 queries of 100 items."""

from functools import partial

import numpy as np
import polars as pl

from benchmarks.speed import inputs
from benchmarks.speed.job import File, Job

ITEMS = 100  # in each query
_GRADES = (0.9, 0.06, 0.03, 0.01)  # the shares of relevance 0, 1, 2 and 3
_POLARS = ("ranking_polars", "ranking_polars_tuned")
EVALUATION = {
    "task": "ranking",
    **inputs.TWO_MODELS,
    "query": "query",
    "id": "item",
    "metrics": ["ndcg(k=10)", "mrr", "map", "recall(k=10)"],
}


def make(rows, random, *, shuffled=False, text=False):
    y = random.choice(len(_GRADES), rows, p=_GRADES).astype(np.int8)
    shared = random.normal(size=rows)
    scores = {
        name: gap * y + 0.9 * shared + 0.45 * random.normal(size=rows)
        for name, gap in (("champion", 0.8), ("candidate", 0.85))
    }
    # The items of a query are distinct, out of a catalogue of a million.
    item = np.arange(rows) % ITEMS * 10_000 + random.integers(10_000, size=rows)
    frame = pl.DataFrame({"query": np.arange(rows) // ITEMS, "item": item, "y": y, **scores})
    if text:
        frame = frame.with_columns(query=pl.format("query-{}", "query"), item=pl.format("document-{}", "item"))
    return frame[random.permutation(rows)] if shuffled else frame


def _job(name, peers=_POLARS, **layout):
    file = File(f"ranking-{name}10M.parquet", partial(make, **layout), 10**7)
    # trec_eval holds scores in 32 bits, and breaks the few ties that this makes by the items' names.
    return Job({"rows": file}, EVALUATION, peers, script="ranking.py", tolerance=1e-6)


JOBS = {
    "K": _job("", (*_POLARS, "ranking_pytrec_eval")),
    "K-shuffled": _job("shuffled-", shuffled=True),
    "K-text": _job("text-", text=True),
}
