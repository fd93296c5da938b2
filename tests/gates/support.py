"""Rows whose accuracy is known by construction."""

import polars as pl


def judged(right, wrong, *, group="a", baseline_wrong=0):
    """The candidate is wrong on the first `wrong` rows, and the baseline on the first `baseline_wrong`."""
    y = [index % 2 for index in range(right + wrong)]
    new, old = ([label ^ (index < count) for index, label in enumerate(y)] for count in (wrong, baseline_wrong))
    return pl.DataFrame({"y": y, "old": old, "new": new, "g": pl.Series([group] * len(y), dtype=pl.String)})


def groups(**counts):
    """By group, the candidate's right and wrong rows."""
    return pl.concat(judged(*each, group=group) for group, each in counts.items())


def accuracy(**gate):
    """The settings of an evaluation of those rows, with one gate."""
    return {
        "task": "binary",
        "models": {"old": "old", "new": "new"},
        "baseline": "old",
        "metrics": ["rows"],
        "slices": ["g"],
        "gates": [{"metric": "accuracy", **gate}],
    }


def errors(metric, **gate):
    """The same, for a regression."""
    return accuracy(metric=metric, **gate) | {"task": "regression", "slices": []}
