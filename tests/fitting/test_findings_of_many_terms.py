"""Among hundreds of terms some test rejects by chance. That may widen the errors, but it shows no failure."""

import numpy as np
import pytest

from tests.fitting.support import evaluate
from tests.helpers import findings

FAILURES = {"heteroscedasticity", "overdispersion", "misfit", "long_tails"}
LEVELS = 600
STORE = np.repeat(np.arange(LEVELS), 30)


def fitted(fit, task, outcome):
    generator = np.random.default_rng(0)
    x = generator.normal(size=len(STORE))
    model = {"fit": fit, "features": ["store", "x"], "categorical": ["store"]}
    return evaluate({"store": STORE, "x": x, "y": outcome(generator, x)}, model, task=task, cross_validation=False)


@pytest.mark.parametrize(
    ("fit", "task", "outcome"),
    [
        ("ols", "regression", lambda generator, x: generator.normal(x)),
        ("poisson", "count", lambda generator, x: generator.poisson(np.exp(2 + x / 5))),
    ],
)
def test_clean_rows_are_widened_without_a_finding(fit, task, outcome):
    found = fitted(fit, task, outcome)
    assert not FAILURES & set(findings(found))
    assert "robust by row (HC3)" in " ".join(found.method)
    assert "may be chance" in " ".join(found.method)


def test_a_failure_of_the_term_after_the_levels_is_named():
    # Each store has the same spread in all, so only the term x shows that it varies.
    def outcome(generator, x):
        noise = (generator.normal(size=len(x)) * (1 + np.abs(x) / 4)).reshape(LEVELS, -1)
        return (noise / noise.std(axis=1, keepdims=True)).ravel()

    assert "heteroscedasticity" in findings(fitted("ols", "regression", outcome))


def test_a_clean_path_model_of_many_arrows_has_no_finding():
    generator = np.random.default_rng(0)
    rows = {f"v{index}": generator.normal(size=2000) for index in range(25)}
    paths = {f"v{index}": list(rows)[:index] for index in range(1, 25)}
    found = evaluate(rows, {"paths": paths}, task="path")
    assert not FAILURES & set(findings(found))
    assert "may be chance" in " ".join(found.method)
