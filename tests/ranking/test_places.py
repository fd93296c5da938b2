"""The packed sort of each query's items, against counting them one by one."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from evalflow.tasks.ranking.places import Grades, Items, SortedLists, ideal_hits
from tests.helpers import findings
from tests.ranking.support import evaluate, make_rows, values

TOP = 3
SCORES = st.sampled_from([-1e300, -1.0, -5e-324, -0.0, 0.0, 5e-324, 0.3, 0.1 + 0.2, 1.0, np.nextafter(1, 2), 1e300])
ITEM = st.tuples(SCORES, st.sampled_from([np.nan, -1.0, 0.0, 0.5, 1.0, 3.0]))
RAGGED = st.lists(st.lists(ITEM, max_size=6), min_size=1, max_size=5)
EQUALLY_LONG = st.lists(st.lists(ITEM, min_size=4, max_size=4), min_size=1, max_size=5)


def place_of(score, items):
    return sum(other > score for other, _ in items), sum(other == score for other, _ in items)


def unjudged_share(items):
    places = [place_of(score, items) for score, relevance in items if np.isnan(relevance)]
    return sum(np.clip((TOP - above) / tied, 0, 1) for above, tied in places) / max(min(len(items), TOP), 1)


@given(RAGGED | EQUALLY_LONG, st.none() | st.randoms())
def test_places_are_those_that_counting_gives(lists, random):
    rows = [(query, *item) for query, items in enumerate(lists) for item in items]
    if random:
        random.shuffle(rows)
    query, scores, relevance = np.array(rows).reshape(-1, 3).T
    items, grades = Items(query.astype(np.int64), len(lists)), Grades.of(relevance)
    found = SortedLists(items, scores, grades)

    hits, ideal = found.hits(), ideal_hits(items, grades)
    counted = sorted((query, *place_of(score, lists[query]), worth) for query, score, worth in rows if worth > 0)
    assert list(zip(hits.query, hits.above, hits.tied, hits.relevance, strict=True)) == counted
    assert list(zip(ideal.query, -ideal.relevance, strict=True)) == sorted((each[0], -each[3]) for each in counted)
    assert found.unjudged_share(TOP) == pytest.approx([unjudged_share(each) for each in lists])
    assert list(found.has_ties) == [len({score for score, _ in each}) < len(each) for each in lists]


@pytest.mark.parametrize("queries", [30, 7000])
def test_every_item_may_have_a_relevance_of_its_own(queries):
    y, old, new = np.random.default_rng(0).random((3, queries, 10))
    query, item = np.divmod(np.arange(y.size), 10)
    rows = {"query": query, "item": item, "y": y.ravel(), "old": old.ravel(), "new": new.ravel()}
    expected = {("old", "ndcg"): ndcg_score(y, old), ("new", "ndcg"): ndcg_score(y, new)}
    assert values(evaluate(rows, metrics=["ndcg"])) == pytest.approx(expected, rel=1e-12)


def test_rankers_are_identical_only_if_their_hits_are():
    rows = make_rows().drop_nulls().with_columns(new=pl.col("old"))
    assert "identical_predictions" in findings(evaluate(rows))
    assert "identical_predictions" not in findings(evaluate(rows.with_columns(new=-pl.col("old"))))
