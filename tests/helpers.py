"""Short ways to run one evaluation and read its records."""

from pathlib import Path

import polars as pl

import evalflow

ROOT = Path(__file__).parent.parent
DATA = Path(__file__).parent / "data"


def evaluate(rows, *, others=None, plugins=(), **evaluation):
    """The record of one evaluation of `rows`: a frame, a dict of columns or a path. The target is `y` unless given."""
    datasets, frames = {}, {}
    for name, given in {"main": rows, **(others or {})}.items():
        if isinstance(given, str | Path):
            datasets[name] = str(given)
        else:
            frames[name] = pl.DataFrame(given, strict=False)
    if evaluation["task"] not in ("path", "drift", "scores"):
        evaluation.setdefault("target", "y")
    config = {"name": "test", "plugins": list(plugins), "evaluations": {"test": {"dataset": "main", **evaluation}}}
    return evalflow.run(config | ({"datasets": datasets} if datasets else {}), data=frames).evaluations[0]


def record(evaluation, metric, model=None, **slice):
    """The one metric record of that id, model (if there are several) and slice."""
    return _only(evaluation.metrics, metric, model, slice)


def value(evaluation, metric, model=None, **slice):
    return record(evaluation, metric, model, **slice).value


def comparison(evaluation, metric, model=None, **slice):
    return _only(evaluation.comparisons, metric, model, slice)


def _only(records, metric, model, slice):
    (found,) = (
        each for each in records if (each.metric, each.slice) == (metric, slice) and model in (None, each.model)
    )
    return found


def verdicts(evaluation):
    """The status of each verdict of a lone gate on one model, by the slice's values; `()` is the whole dataset."""
    statuses = {tuple(each.slice.values()): each.status for each in evaluation.gates}
    assert len(statuses) == len(evaluation.gates)
    return statuses


def findings(evaluation):
    return {each.code: each for each in evaluation.findings}
