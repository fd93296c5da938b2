"""Prints the tables of docs/multilabel.md: `python -m benchmarks.uncertainty.tags`."""

from dataclasses import dataclass
from functools import cache, partial
from typing import ClassVar

import numpy as np
import polars as pl
from scipy import special
from sklearn import metrics as sk

from benchmarks.tables import print_table
from benchmarks.uncertainty import studies

RUNS = 1000
_SEPARATIONS = {"old": 1.8, "new": 2.0}  # in standard deviations, between the scores of rows with a tag and without


def _of_labels(oracle, **options):
    return lambda y, p: oracle(y, p >= 0.5, **options)


ORACLES = {
    "f1_macro": _of_labels(sk.f1_score, average="macro"),
    "f1_micro": _of_labels(sk.f1_score, average="micro"),
    "f1_samples": _of_labels(sk.f1_score, average="samples", zero_division=0),
    "hamming_loss": _of_labels(sk.hamming_loss),
    "roc_auc_macro": sk.roc_auc_score,
    "average_precision_macro": sk.average_precision_score,
}


@dataclass(frozen=True)
class TaggedWorld:
    """A row's tags correlate at 0.3, and so do its errors. The two models' errors correlate at 0.8."""

    rows: int
    tags: int = 6
    rarest: float = 0.08  # the share of rows with the rarest tag; the commonest has 40%
    design: ClassVar = {"target": "y_{class}", "models": {name: {"probabilities": name} for name in _SEPARATIONS}}

    @property
    def at_once(self):
        """So few samples as the slices of one run keep 256 buckets each."""
        return 1024 // self.tags

    @property
    def truth_rows(self):
        """The truth's own error is then at most a twentieth of a sample's."""
        return max(400 * self.rows, 400_000)

    def matrices(self, rows, random):
        def alike_in_a_row():
            return np.sqrt(0.3) * random.normal(size=(rows, 1)) + np.sqrt(0.7) * random.normal(size=(rows, self.tags))

        y = alike_in_a_row() < special.ndtri(np.geomspace(0.4, self.rarest, self.tags))
        shared = alike_in_a_row()
        errors = {"old": shared, "new": 0.8 * shared + 0.6 * alike_in_a_row()}
        return y, {name: special.expit(gap * y + errors[name] - 1.4) for name, gap in _SEPARATIONS.items()}

    def draw(self, _task, runs, random):
        y, scores = self.matrices(runs * self.rows, random)
        targets = {f"y_{tag}": y[:, tag] for tag in range(self.tags)}
        return pl.DataFrame({**targets, **scores, "run": np.arange(len(y)) // self.rows})

    def truth(self, _task, name, model, rows):
        return _truth(self.tags, self.rarest, name, rows)[model]


@cache
def _truth(tags, rarest, name, rows):
    y, scores = TaggedWorld(0, tags, rarest).matrices(rows, np.random.default_rng(1))
    return {model: ORACLES[name](y, p) for model, p in scores.items()}


WORLDS = {
    "200 rows, 6 tags": TaggedWorld(200),
    "5,000 rows, 6 tags": TaggedWorld(5000),
    "200 rows, 20 tags": TaggedWorld(200, tags=20, rarest=0.01),
}


def coverage(world, names, runs=RUNS):
    return studies.coverage(world, "multilabel", names, runs, world.truth_rows, world.at_once)


def on_the_bound(world, names, runs=RUNS):
    """By metric: how often a strict gate passes `new` when the truth is its bound; as a value, and as a change."""
    gates = {}
    for name in names:
        old, new = (world.truth("multilabel", name, model, world.truth_rows) for model in _SEPARATIONS)
        gates[name] = {"metric": name, "max" if name == "hamming_loss" else "min": new}
        gates[f"{name} change"] = {"metric": name, "min_improvement": abs(new - old)}
    shares = studies.strict_passes(
        partial(world.draw, "multilabel"), "multilabel", gates, runs, world.at_once, **world.design
    )
    return {name: (shares[name], shares[f"{name} change"]) for name in names}


def _rows(study):
    for label, world in WORLDS.items():
        found = study(world, list(ORACLES))
        yield [label, *(f"{100 * value:.1f} / {100 * change:.1f}" for value, change in found.values())]


if __name__ == "__main__":
    print_table("Coverage of 95% intervals", ["", *ORACLES], _rows(coverage))
    print_table("A strict gate passes on its bound", ["", *ORACLES], _rows(on_the_bound))
