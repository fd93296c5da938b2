"""Rows to compare, and the drift metrics as a statistician would write them with NumPy and SciPy."""

import numpy as np
import polars as pl
from scipy import stats
from scipy.spatial.distance import jensenshannon

from tests.helpers import evaluate

ANY_COLUMN = {"metric": "drift_p", "min": 0.05}


def drift(today, reference, **keys):
    return evaluate(today, others={"usual": reference}, task="drift", reference="usual", **keys)


def trips(rows, seed):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "distance": random.lognormal(6, 0.5, rows),
            "stops": random.poisson(3, rows),
            "carrier": random.choice(["AA", "DL", "UA", "WN"], rows, p=[0.4, 0.3, 0.2, 0.1]),
            "origin": random.choice(["EWR", "JFK"], rows),
        }
    )


def in_share(share, rows):
    """Holds for exactly that share of so many rows."""
    return pl.int_range(pl.len()) < round(share * rows)


def values_of(evaluation, **slice):
    return {each.metric: each.value for each in evaluation.metrics if each.slice == slice}


def by_hand(today, reference, column):
    new, old = (each[column].drop_nulls().to_numpy() for each in (today, reference))
    if today[column].dtype.is_numeric():
        edges = [-np.inf, *np.unique(np.quantile(old, np.arange(1, 10) / 10)), np.inf]
        counts = [[np.sum((low < each) & (each <= high)) for low, high in zip(edges, edges[1:])] for each in (new, old)]  # noqa: B905, RUF007
        is_unseen = (new < old.min()) | (new > old.max())
        found = {
            "ks_distance": stats.ks_2samp(new, old, method="asymp").statistic,
            "wasserstein": stats.wasserstein_distance(new, old),
        }
    else:
        counts = [[np.sum(each == level) for level in np.union1d(new, old)] for each in (new, old)]
        is_unseen, found = ~np.isin(new, old), {}
    p, q = (
        np.array([*of_bins, rows[column].null_count()]) / len(rows)
        for of_bins, rows in zip(counts, (today, reference), strict=True)
    )
    filled_p, filled_q = (np.where(each == 0, 1e-4, each) for each in (p, q))
    found |= {
        "psi": np.sum((filled_p - filled_q) * np.log(filled_p / filled_q)),
        "js_distance": jensenshannon(p, q, base=2),
        "missing_share": p[-1],
        "unseen_share": is_unseen.sum() / len(today),
    }
    return {f"{name}(column={column})": value for name, value in found.items()}
