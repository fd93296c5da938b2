"""Made-up answers of two models, and a short way to evaluate them."""

from pathlib import Path

import numpy as np
import polars as pl

import evalflow

QUESTIONS, SAMPLES = 60, 6
SCORES = {"correct": "higher", "grade": "higher", "latency": "lower"}


def _answers():
    random = np.random.default_rng(0)
    question, sample = np.divmod(np.arange(QUESTIONS * SAMPLES), SAMPLES)
    ease = random.normal(size=QUESTIONS)[question]
    columns = {"question": question, "sample": sample, "w": random.integers(1, 4, QUESTIONS)[question]}
    columns |= {"topic": np.where(question % 2, "a", "b"), "heat": np.where(sample < 3, "cold", "hot")}
    for model, skill in ("v1", -0.5), ("v2", 0):
        latent = ease + skill + random.normal(size=len(ease))
        columns[f"correct_{model}"] = latent > 0
        columns[f"grade_{model}"] = 1 + np.digitize(latent, [-2, -1, 0, 1])
        columns[f"latency_{model}"] = random.lognormal(size=len(ease))
    return pl.DataFrame(columns)


ANSWERS = _answers()


def by_question(rows, *columns):
    return rows.group_by("question").agg(columns).drop("question").rows()


def scores_config(**keys):
    """A key that is None is left out."""
    usual = {"task": "scores", "scores": SCORES, "models": {"v1": "{score}_v1", "v2": "{score}_v2"}, "baseline": "v1"}
    return {"evaluations": {"e": {key: each for key, each in (usual | keys).items() if each is not None}}}


def run_scores(rows=ANSWERS, *, data=None, **keys):
    data = data or {"rows": rows if isinstance(rows, Path) else pl.DataFrame(rows)}
    return evalflow.run(scores_config(**keys), data=data).evaluations[0]
