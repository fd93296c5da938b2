"""Prints the simulations of docs/search.md: `python -m benchmarks.uncertainty.search`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import click
import numpy as np
import polars as pl
from scipy import signal, special

import evalflow
from benchmarks.tables import print_table

LEVELS = {"c1": 2, "c2": 3, "c3": 5, "c4": 5, "c5": 8, "c6": 12}
NUMBERS = [f"x{number}" for number in range(1, 7)]
TWO = {"models": {"old": "old", "new": "new"}, "baseline": "old"}
ONE = {"models": {"new": "new"}}
# Each holds 2% of the rows, and no edge is a round number.
LEVEL_AND_TAIL = "c3 = 'c3_1' AND x1 >= 1.2816"
TWO_TAILS = "x1 >= 1.0744 AND x2 < -1.0744"


def columns(rows, random, alike=1):
    """Twelve. Half of them are the same in each run of `alike` rows."""

    def drawn(draw, position):
        return np.repeat(draw(rows // alike + 1), alike)[:rows] if position % 2 else draw(rows)

    numbers = {name: drawn(lambda size: random.normal(size=size), at) for at, name in enumerate(NUMBERS)}
    texts = {
        name: pl.Series([f"{name}_{level}" for level in range(count)]).gather(
            drawn(lambda size, count=count: random.integers(0, count, size), at)
        )
        for at, (name, count) in enumerate(LEVELS.items())
    }
    return pl.DataFrame(numbers | texts)


def holds(frame, condition):
    return frame.select(pl.sql_expr(condition)).to_series().to_numpy()


def with_labels(frame, random, **wrong):
    """Each model is wrong where its array says."""
    y = random.integers(0, 2, len(frame))
    return frame.with_columns(y=y, **{model: y ^ is_wrong for model, is_wrong in wrong.items()})


def with_chances(frame, random, new, old=None):
    """From the true log-odds, which two columns drive, each function makes a model's."""
    log_odds = frame["x1"].to_numpy() + holds(frame, "c2 = 'c2_0'") + random.normal(size=len(frame)) - 2
    y = random.random(len(frame)) < special.expit(log_odds)
    models = {"new": new, "old": old or new}
    return frame.with_columns(y=y, **{name: special.expit(make(log_odds)) for name, make in models.items()})


def with_errors(frame, random, **errors):
    y = 100 + 10 * frame["x1"].to_numpy()
    return frame.with_columns(y=y, **{model: y + error for model, error in errors.items()})


def clustered(rows, random, size=20):
    """Standard normal, and correlated at 0.3 within a cluster."""
    return np.sqrt(0.3) * np.repeat(random.normal(size=rows // size), size) + np.sqrt(0.7) * random.normal(size=rows)


def serial(rows, random, correlation=0.8):
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], random.normal(size=rows + 100))[100:]


def long_tailed(rows, random):
    return random.lognormal(sigma=1.5, size=rows) * random.choice([-1, 1], rows)


@dataclass(frozen=True)
class World:
    draw: Callable  # takes the number of rows and a random generator
    task: str
    keys: dict = field(default_factory=lambda: TWO)
    true_kinds: tuple[str, ...] = ()  # of which it does have slices

    def found(self, frame):
        metrics = ["accuracy" if self.task == "binary" else "mae"]
        evaluation = {"task": self.task, "target": "y", "search": "all", "metrics": metrics, **self.keys}
        return evalflow.run({"evaluations": {"study": evaluation}}, data={"rows": frame}).evaluations[0].found


def _equal_labels(rows, random):
    return with_labels(columns(rows, random), random, old=random.random(rows) < 0.1, new=random.random(rows) < 0.1)


def _labels_in_clusters(rows, random):
    wrong = {model: clustered(rows, random) > 1.28 for model in ("old", "new")}
    return with_labels(columns(rows, random, 20), random, **wrong).with_columns(group=np.arange(rows) // 20)


def _errors(noise, alike=1):
    def draw(rows, random):
        frame = with_errors(columns(rows, random, alike), random, old=noise(rows, random), new=noise(rows, random))
        return frame.with_columns(group=np.arange(rows) // alike) if alike > 1 else frame

    return draw


def _in_time(rows, random):
    return _errors(serial)(rows, random).with_columns(x2=serial(rows, random, 0.99), step=np.arange(rows))


def _days(rows, random):
    each = rows // 100
    return _errors(lambda rows, random: np.repeat(serial(100, random, 0.5), each) + random.normal(size=rows), each)(
        rows, random
    )


def _weighted(rows, random):
    return _equal_labels(rows, random).with_columns(w=random.lognormal(size=rows))


def _negatives_sampled(rows, random):
    frame = with_chances(columns(5 * rows, random), random, lambda odds: odds).drop("old")
    kept = frame.filter(pl.col("y") | pl.Series(random.random(len(frame)) < 0.1))
    return kept.head(rows).with_columns(w=pl.when("y").then(1).otherwise(10))


def _chances(new, old=None):
    return lambda rows, random: with_chances(columns(rows, random), random, new, old)


def _noisier_chances(rows, random):
    return _chances(lambda odds: odds + 0.5 * random.normal(size=rows), lambda odds: odds)(rows, random)


def _rightly_higher(rows, random):
    """Only the candidate knows that events are five times as likely in 2% of the rows."""
    frame = columns(rows, random)
    chance = np.where(holds(frame, LEVEL_AND_TAIL), 0.05, 0.01)
    return frame.with_columns(y=random.random(rows) < chance, new=chance, old=0.01)


def _uneven_skewed_errors(rows, random):
    frame = columns(rows, random)
    scale = np.exp(0.5 * frame["x2"].to_numpy())
    old, new = (scale * (random.lognormal(size=rows) - np.exp(0.5)) for _ in range(2))
    return with_errors(frame, random, old=old, new=1.3 * new)


def _counts(rows, random):
    frame = columns(rows, random)
    mean = np.exp(frame["x1"].to_numpy() - 1.5)
    return frame.with_columns(y=random.poisson(mean), old=mean, new=mean * np.exp(0.1 * random.normal(size=rows)))


WITHOUT_A_SLICE = {
    "Labels, 10% wrong": World(_equal_labels, "binary"),
    "Clusters of 20, labels": World(_labels_in_clusters, "binary", TWO | {"cluster": "group"}),
    "Clusters of 20, long-tailed losses": World(
        _errors(lambda rows, random: np.exp(1.5 * clustered(rows, random)), 20),
        "regression",
        TWO | {"cluster": "group"},
    ),
    "Long-tailed losses": World(_errors(long_tailed), "regression"),
    "AR(0.8) errors, and a column that drifts": World(_in_time, "regression", TWO | {"time": "step"}),
    "100 days, each with its own shock": World(_days, "regression", TWO | {"time": "group"}),
    "Uneven weights": World(_weighted, "binary", TWO | {"weight": "w"}),
    "Calibrated, with negatives sampled 1 in 10": World(_negatives_sampled, "binary", ONE | {"weight": "w"}),
    "A calibrated baseline, and a candidate that is noisier everywhere": World(_noisier_chances, "binary"),
    "Log-odds too high everywhere": World(_chances(lambda odds: odds + 0.5, lambda odds: odds), "binary"),
    "Poisson counts with uneven means": World(_counts, "count"),
    "Skewed errors of uneven size, 30% larger everywhere (not `weak`)": World(
        _uneven_skewed_errors, "regression", true_kinds=("weak",)
    ),
    "Rare events, and a candidate that is right to differ (only `regressed`)": World(
        _rightly_higher, "binary", true_kinds=("weak", "biased")
    ),
}


def false_reports(world, runs, rows=5000):
    """The share of runs that report any slice."""
    random = np.random.default_rng(1)
    reports = (world.found(world.draw(rows, random)) for _ in range(runs))
    return sum(any(each.kind not in world.true_kinds for each in found) for found in reports) / runs


class Planted(NamedTuple):
    """The candidate errs on 10% of the rows, as the baseline does, and on more of them as `excess` says."""

    condition: str
    excess: Callable  # of a frame and whether the condition holds
    keys: dict = ONE
    gives_chances: bool = False

    def error_rates(self, frame):
        return 0.1 + self.excess(frame, holds(frame, self.condition))

    def draw(self, rows, random):
        frame = columns(rows, random)
        chance = random.random(rows)
        # The baseline shares half of the candidate's luck.
        of_old = np.where(random.random(rows) < 0.5, chance, random.random(rows))
        frame = with_labels(frame, random, new=chance < self.error_rates(frame), old=of_old < 0.1)
        if self.gives_chances:
            frame = frame.with_columns((pl.col("old", "new") - 0.5) * pl.Series(random.uniform(0.6, 1, rows)) + 0.5)
        return frame.select(*NUMBERS, *LEVELS, "y", *self.keys["models"])


def _doubled(frame, is_inside):
    return 0.1 * is_inside


PLANTED = {
    "A level and a tail; one model, labels": Planted(LEVEL_AND_TAIL, _doubled),
    "Two tails; one model, labels": Planted(TWO_TAILS, _doubled),
    "A level and a tail; two models, probabilities": Planted(LEVEL_AND_TAIL, _doubled, TWO, gives_chances=True),
    "Two tails; two models, probabilities": Planted(TWO_TAILS, _doubled, TWO, gives_chances=True),
    "A level and a tail, only 6 points worse": Planted(LEVEL_AND_TAIL, lambda frame, inside: 0.06 * inside),
    "No edge: errors grow with one column": Planted(
        "x1 >= 0.5", lambda frame, _: 0.08 * special.expit(2 * frame["x1"].to_numpy() - 1), TWO
    ),
}

IN_FULL = [*list(WITHOUT_A_SLICE)[:5], *list(PLANTED)[:2]]


class Recovery(NamedTuple):
    found: float  # the share of runs with the slice among the first three, at a Jaccard index of 0.5
    covered: float  # the share of the reported intervals of accuracy that hold the truth
    flattery: float  # the mean of how much too bad their values are
    flattery_of_observed: float


def recovery(planted, runs, rows=20_000):
    random = np.random.default_rng(2)
    world = World(planted.draw, "binary", planted.keys)
    hits = 0
    figures = []
    for _ in range(runs):
        frame = world.draw(rows, random)
        found = world.found(frame)
        inside = holds(frame, planted.condition)
        selected = [holds(frame, each.filter) for each in found]
        hits += any((each & inside).sum() >= 0.5 * (each | inside).sum() for each in selected[:3])
        for each, is_selected in zip(found, selected, strict=True):
            if each.metric == "accuracy" and each.model == "new":
                truth = (0.1 if each.kind == "regressed" else 1) - planted.error_rates(frame)[is_selected].mean()
                figures.append((each.low <= truth <= each.high, truth - each.value, truth - each.observed))
    return Recovery(hits / runs, *np.mean(figures, axis=0))


def _runs_of(name, runs):
    return runs if name in IN_FULL else runs // 3


@click.command()
@click.argument("tables", nargs=-1, type=click.Choice(["none", "planted"]))
@click.option("--runs", default=300, show_default=True, help="Of the main studies; the others get a third.")
def main(tables, runs):
    def without_a_slice():
        for name, world in WITHOUT_A_SLICE.items():
            yield [name, str(_runs_of(name, runs)), f"{false_reports(world, _runs_of(name, runs)):.1%}"]

    def with_a_slice():
        for name, planted in PLANTED.items():
            found, covered, *flattery = recovery(planted, _runs_of(name, runs))
            points = (f"{100 * each:.1f}" for each in flattery)
            yield [name, str(_runs_of(name, runs)), f"{found:.0%}", f"{covered:.1%}", *points]

    if not tables or "none" in tables:
        print_table("With no slice to find", ["5,000 rows", "Runs", "Report one"], without_a_slice())
    if not tables or "planted" in tables:
        header = ["20,000 rows", "Runs", "Found", "Intervals cover", "`value` too bad by", "`observed` too bad by"]
        print_table("With a planted slice", header, with_a_slice())


if __name__ == "__main__":
    main()
