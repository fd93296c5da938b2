"""How often the intervals of rankings hold the truth: `python -m benchmarks.uncertainty.ranking`.

Samples are drawn with replacement from a population of queries, whose true values are trec_eval's.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl
import pytrec_eval

from benchmarks.tables import print_table
from benchmarks.uncertainty.studies import SAMPLES_AT_ONCE, evaluate

ITEMS = 12
TREC_NAMES = {"ndcg(k=10)": "ndcg_cut_10", "mrr": "recip_rank", "map": "map", "recall(k=5)": "recall_5"}
_QUERIES_AT_ONCE = 250_000


class Population(NamedTuple):
    """Arrays by query and item."""

    y: np.ndarray
    old: np.ndarray
    new: np.ndarray

    @classmethod
    def make(cls, queries=20_000, correlation=0.8):
        random = np.random.default_rng(0)
        y = random.choice(4, (queries, ITEMS), p=[0.85, 0.08, 0.05, 0.02]).astype(np.int8)
        y[:, 0] = np.maximum(y[:, 0], 1)
        ease = random.gamma(2, 0.3, (queries, 1))
        shared, own = random.normal(size=(2, queries, ITEMS))
        noise = correlation * shared + np.sqrt(1 - correlation**2) * own
        return cls(y, (ease * y + shared).astype(np.float32), (1.1 * ease * y + noise).astype(np.float32))

    def with_spoiled_tops(self, share):
        """The candidate reorders the tail of every list, and in a few it also drops the first item to the end."""
        rank = (-self.old).argsort(axis=1).argsort(axis=1)
        new = np.where(rank < 6, self.old, -100 - self.old)
        is_spoiled = np.random.default_rng(1).random((len(new), 1)) < share
        return self._replace(new=np.where(is_spoiled & (rank == 0), -999, new).astype(np.float32))

    def truth(self, names):
        def nested(values):
            return {str(query): dict(zip(map(str, range(ITEMS)), row, strict=True)) for query, row in enumerate(values)}

        evaluator = pytrec_eval.RelevanceEvaluator(nested(self.y.tolist()), set(names.values()))
        found = {model: evaluator.evaluate(nested(getattr(self, model).tolist())) for model in ("old", "new")}
        return {
            (metric, model): float(np.mean([each[name] for each in of_queries.values()]))
            for metric, name in names.items()
            for model, of_queries in found.items()
        }

    def samples(self, queries, runs):
        """Datasets in which each run is a slice."""
        random = np.random.default_rng(2)
        at_once = min(SAMPLES_AT_ONCE, _QUERIES_AT_ONCE // queries)
        for done in range(0, runs, at_once):
            drawn = random.integers(len(self.y), size=min(at_once, runs - done) * queries)
            query = np.repeat(np.arange(len(drawn)), ITEMS)
            columns = {name: values[drawn].ravel() for name, values in self._asdict().items()}
            yield pl.DataFrame({"query": query, "run": query // queries, **columns})


def coverage(population, queries, runs):
    """By metric: the share of intervals that hold the truth, for the value and for the paired difference."""
    truth = population.truth(TREC_NAMES)
    held = Counter()
    for rows in population.samples(queries, runs):
        result = evaluate(rows, "ranking", query="query", metrics=list(TREC_NAMES), slices=["run"])
        for paired, records in enumerate((result.metrics, result.comparisons)):
            for each in (each for each in records if each.slice and each.model == "new"):
                true = truth[each.metric, "new"] - paired * truth[each.metric, "old"]
                held[each.metric, paired] += each.low <= true <= each.high
    return {metric: (held[metric, 0] / runs, held[metric, 1] / runs) for metric in TREC_NAMES}


def passes_on_its_bound(spoiled, runs, queries=500):
    """How often a strict gate passes a candidate that spoils about so many queries, and loses exactly what it may."""
    population = Population.make().with_spoiled_tops(spoiled / queries)
    truth = population.truth({"ndcg(k=5)": "ndcg_cut_5"})
    loss = truth["ndcg(k=5)", "old"] - truth["ndcg(k=5)", "new"]
    gate = {"metric": "ndcg(k=5)", "max_degradation": loss, "mode": "strict", "slices": ["run"]}
    passed = 0
    for rows in population.samples(queries, runs):
        result = evaluate(rows, "ranking", query="query", metrics=[gate["metric"]], gates=[gate])
        passed += sum(each.status == "passed" for each in result.gates)
    return passed / runs


def _coverage_rows(runs):
    usual = Population.make()
    for name, population, queries in (
        ("50 queries", usual, 50),
        ("200 queries", usual, 200),
        ("5,000 queries", usual, 5000),
        ("200 queries, nearly equal models", Population.make(correlation=0.99), 200),
    ):
        shares = coverage(population, queries, runs).values()
        yield [name, *(f"{100 * value:.1f} / {100 * difference:.1f}" for value, difference in shares)]


if __name__ == "__main__":
    print_table("Coverage of 95% intervals, for a value / for its difference", ["", *TREC_NAMES], _coverage_rows(1000))
    counts = (2, 4, 10, 30)
    passes = [f"{passes_on_its_bound(count, 1000):.1%}" for count in counts]
    print_table("A strict gate on its bound", ["Queries spoiled of 500", *map(str, counts)], [["Passes", *passes]])
