"""Job W: the search for slices, on a million rows of twelve columns."""

import numpy as np
from scipy import special

from benchmarks.speed.job import File, Job
from benchmarks.uncertainty.search import LEVEL_AND_TAIL, columns, holds


def with_a_weak_slice(rows, random):
    """Both models are calibrated, but in 2% of the rows the candidate's log-odds are mostly noise."""
    frame = columns(rows, random)
    log_odds = 3 * random.normal(size=rows)
    noise = np.where(holds(frame, LEVEL_AND_TAIL), 2.5, 0.1) * random.normal(size=rows)
    y = (random.random(rows) < special.expit(log_odds)).astype(np.int8)
    return frame.with_columns(y=y, champion=special.expit(log_odds), candidate=special.expit(log_odds + noise))


_ONE_MODEL = {
    "task": "binary",
    "target": "y",
    "models": {"candidate": "candidate"},
    "metrics": ["accuracy", "log_loss"],
    "search": [*columns(1, np.random.default_rng(0)).columns],
}
_TWO_MODELS = _ONE_MODEL | {"models": {"champion": "champion", "candidate": "candidate"}, "baseline": "champion"}
_FILES = {"rows": File("search-1M.parquet", with_a_weak_slice, 10**6)}

JOBS = {
    "W": Job(_FILES, _ONE_MODEL, ("search_deepchecks",), script="search.py"),
    "W-two": Job(_FILES, _TWO_MODELS),
}
