"""Large data is taken in blocks of rows, batches of terms and batches of clusters. None of that may move a value."""

import numpy as np
import polars as pl
import pytest

from evalflow.fitting import assumptions, blocks, clustered, sandwich
from tests.fitting.support import evaluate

ROWS = 600
GENERATOR = np.random.default_rng(0)
X, NOISE = GENERATOR.normal(size=(2, ROWS))
SITE = GENERATOR.integers(0, 9, ROWS)
DAY = np.arange(ROWS) // 6
SIGNAL = X + np.sin(SITE) * (1 + X) + np.sin(DAY / 5) + NOISE * np.exp(X / 3)
DATA = pl.DataFrame(
    {
        "x": X,
        "level": GENERATOR.choice(list("abcdef"), ROWS),
        "site": SITE,
        "day": DAY,
        "w": GENERATOR.uniform(0.5, 2, ROWS),
        "y": SIGNAL,
        "event": (X**2 + NOISE > 1).astype(int),
        "count": GENERATOR.poisson(np.exp(SIGNAL / 3)),
    }
)


@pytest.mark.parametrize(
    ("model", "keys"),
    [
        ({"fit": "ols"}, {"cross_validation": {"repeats": 2}}),
        ({"fit": "ols"}, {"weight": "w"}),
        ({"fit": "ols"}, {"cluster": "site", "time": "day"}),
        ({"fit": "logistic"}, {"task": "binary", "target": "event"}),
        ({"fit": "poisson"}, {"task": "count", "target": "count"}),
        ({"fit": "multilevel", "group": "site"}, {}),
    ],
)
def test_small_blocks_give_the_same_values(model, keys, monkeypatch):
    def numbers():
        metrics = evaluate(DATA, {**model, "features": ["x", "level"]}, **keys).metrics
        return np.array([[each.value, each.low, each.high] for each in metrics], dtype=float)

    at_once = numbers()
    for module, name, size in [
        (blocks, "BLOCK_CELLS", 100),
        (blocks, "_FEWEST_ROWS", 50),
        (sandwich, "_FEWEST_BLOCK_ROWS", 50),
        (assumptions, "_TERMS_AT_ONCE", 3),
        (clustered, "_SHIFTS_AT_ONCE", 20),
    ]:
        monkeypatch.setattr(module, name, size)
    np.testing.assert_allclose(numbers(), at_once, rtol=1e-7, atol=1e-10)
