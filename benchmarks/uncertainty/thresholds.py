"""Cuts that come from the evaluated rows, and the tests of a grade: `python -m benchmarks.uncertainty.thresholds`."""

from collections import defaultdict
from dataclasses import replace

import click
import numpy as np
import polars as pl
from scipy import special

from benchmarks.tables import print_table
from benchmarks.uncertainty.studies import SAMPLES_AT_ONCE, evaluate
from benchmarks.uncertainty.worlds import CLUSTER_CORRELATION, CLUSTER_ROWS, MODELS, World

WORLDS = {
    "200 rows": World(200),
    "1,000 rows": World(1000),
    "5,000 rows, 1% positives": World(5000, positives=0.01),
    "1,000 rows, clusters of 20": World(1000, dependence="clusters"),
    "1,000 rows, uneven weights": World(1000, weighted=True),
}
TOP = 0.1
RATE = 0.3
AT_RULE = ["recall", "precision", "accuracy"]
GRADE_ROWS, GRADE_RATE = 2000, 0.02


def _truths(world, share, rows):
    """By metric and model, where that share of a huge sample is selected."""
    population = replace(world, rows=rows, dependence=None).draw("binary", 1, np.random.default_rng(1))
    y = population["y"].to_numpy()
    truths = {}
    for model in MODELS:
        selected = population[model].to_numpy() > population[model].quantile(1 - share)
        recall = selected[y].mean()
        values = {"recall": recall, "precision": y[selected].mean(), "accuracy": (y == selected).mean()}
        values |= {"capture_rate": recall, "lift": recall / share}
        truths |= {(name, model): value for name, value in values.items()}
    return truths


def _note_coverage(held, result, truths, *, of_slices):
    for paired, records in enumerate((result.metrics, result.comparisons)):
        for each in records:
            if bool(each.slice) == of_slices and each.model == "new" and each.metric in held and each.low is not None:
                true = truths[each.metric, "new"] - paired * truths[each.metric, "old"]
                held[each.metric][paired].append(each.low <= true <= each.high)


def _shares(held):
    return {name: [np.mean(each) for each in pair] for name, pair in held.items()}


def coverage_of_top(world, runs, truth_rows=4_000_000):
    """By metric: how often its interval holds the truth, and that of the paired difference."""
    random = np.random.default_rng(2)
    truths = _truths(world, TOP, truth_rows)
    held = {"capture_rate": ([], []), "lift": ([], [])}
    for done in range(0, runs, SAMPLES_AT_ONCE):
        rows = world.draw("binary", min(SAMPLES_AT_ONCE, runs - done), random)
        result = evaluate(rows, "binary", metrics=list(held), slices=["run"], **world.design)
        _note_coverage(held, result, truths, of_slices=True)
    return _shares(held)


def coverage_at_rule(world, runs, truth_rows=4_000_000):
    """The same at a selection rate. Each sample has its own thresholds, and so its own run."""
    random = np.random.default_rng(3)
    truths = _truths(world, RATE, truth_rows)
    held = {name: ([], []) for name in AT_RULE}
    for _ in range(runs):
        rows = world.draw("binary", 1, random)
        result = evaluate(rows, "binary", metrics=AT_RULE, threshold={"selection_rate": RATE}, **world.design)
        _note_coverage(held, result, truths, of_slices=False)
    return _shares(held)


def false_alarms(design, runs):
    """By test: how often a grade whose probability is right has a p-value under 0.05."""
    random = np.random.default_rng(4)
    row = np.arange(runs * GRADE_ROWS)
    latent = random.normal(size=len(row))
    if design == "clusters":
        shared = random.normal(size=len(row) // CLUSTER_ROWS).repeat(CLUSTER_ROWS)
        latent = np.sqrt(CLUSTER_CORRELATION) * shared + np.sqrt(1 - CLUSTER_CORRELATION) * latent
    y = latent < special.ndtri(GRADE_RATE)
    weight = random.lognormal(size=len(row)) if design == "uneven weights" else np.where(y, 1, 10)
    columns = {"y": y, "p": GRADE_RATE, "w": weight, "run": row // GRADE_ROWS, "cluster": row // CLUSTER_ROWS}
    rows = pl.DataFrame(columns)
    if design == "a tenth of the negatives":
        rows = rows.filter(y | (random.random(len(row)) < 0.1))
    keys = {"independent rows": {}, "clusters": {"cluster": "cluster"}}.get(design, {"weight": "w"})
    alarms = defaultdict(list)
    for batch in rows.with_columns(batch=pl.col("run") // SAMPLES_AT_ONCE).partition_by("batch"):
        settings = {"models": {"old": "p"}, "metrics": ["binomial_p", "jeffreys_p"], "slices": ["run"], **keys}
        for each in evaluate(batch, "binary", **settings).metrics:
            if each.slice:
                alarms[each.metric].append(each.value < 0.05)
    return {name: np.mean(each) for name, each in alarms.items()}


def _in_percent(shares):
    return [" / ".join(f"{100 * each:.1f}" for each in np.atleast_1d(pair)) for pair in shares.values()]


@click.command()
@click.option("--runs", default=1000, show_default=True)
@click.argument("only", nargs=-1, type=click.Choice(["top", "rule", "tests"]))
def main(runs, only):
    if not only or "top" in only:
        rows = ([name, *_in_percent(coverage_of_top(world, runs))] for name, world in WORLDS.items())
        print_table("Coverage in the top tenth, %", ["", "capture_rate", "lift"], rows)
    if not only or "rule" in only:
        rows = ([name, *_in_percent(coverage_at_rule(world, runs))] for name, world in WORLDS.items())
        print_table("Coverage at a selection rate of 30%, %", ["", *AT_RULE], rows)
    if not only or "tests" in only:
        designs = "independent rows", "a tenth of the negatives", "uneven weights", "clusters"
        rows = ([design, *_in_percent(false_alarms(design, runs))] for design in designs)
        print_table("p under 0.05 for a grade that is right, %", ["", "binomial_p", "jeffreys_p"], rows)


if __name__ == "__main__":
    main()
