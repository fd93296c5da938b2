"""Each study runs evalflow on simulated samples, and counts how often it is right.

Where a study allows it, the samples are the slices of one evaluation, which is the same code at a tenth of the time.
"""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
from scipy import special, stats

import evalflow
from benchmarks.uncertainty.worlds import MODELS, ORACLES, World

SAMPLES_AT_ONCE = 250  # few enough that each slice keeps all its buckets
SLICE_ROWS = np.geomspace(20, 2500, 20).round().astype(int)


def evaluate(rows, task, plugins=(), **keys):
    evaluation = {"task": task, "target": "y", "models": MODELS, "baseline": "old", **keys}
    return evalflow.run(
        {"plugins": list(plugins), "evaluations": {"study": evaluation}}, data={"rows": rows}
    ).evaluations[0]


def _in_batches(runs, at_once=SAMPLES_AT_ONCE):
    return [min(at_once, runs - done) for done in range(0, runs, at_once)]


def coverage(world, task, names, runs, truth_rows=4_000_000, at_once=SAMPLES_AT_ONCE):
    """By metric: how often its interval holds the truth, and that of the paired difference. Of defined values."""
    random, held, defined = np.random.default_rng(2), Counter(), Counter()
    truth = {(name, model): world.truth(task, name, model, truth_rows) for name in names for model in MODELS}
    for batch in _in_batches(runs, at_once):
        result = evaluate(world.draw(task, batch, random), task, metrics=names, slices=["run"], **world.design)
        for paired, records in enumerate((result.metrics, result.comparisons)):
            for each in (each for each in records if each.slice and each.model == "new" and each.value is not None):
                true = truth[each.metric, "new"] - paired * truth[each.metric, "old"]
                defined[each.metric, paired] += 1
                held[each.metric, paired] += None not in (each.low, each.high) and each.low <= true <= each.high
    return {name: tuple(held[name, paired] / defined[name, paired] for paired in (0, 1)) for name in names}


def delong_widths(rows):
    """The widths of DeLong's 95% intervals for the AUC of `new`, and for `new` − `old`."""
    y = rows["y"].to_numpy().astype(bool)
    placements = []
    for model in ("new", "old"):
        score = rows[model].to_numpy()
        ranks = stats.rankdata(score)
        placements.append([(ranks[side] - stats.rankdata(score[side])) / (~side).sum() for side in (y, ~y)])
    differences = [new - old for new, old in zip(*placements, strict=True)]
    return [
        2 * special.ndtri(0.975) * np.sqrt(sum(p.var(ddof=1) / len(p) for p in each))
        for each in (placements[0], differences)
    ]


def width_against_delong(rows):
    result = evaluate(rows, "binary", metrics=["roc_auc"])
    ours = result.metrics[1], result.comparisons[0]
    return tuple((each.high - each.low) / width for each, width in zip(ours, delong_widths(rows), strict=True))


def delong_samples(rows):
    random = np.random.default_rng(3)
    plain = World(rows).draw("binary", 1, random)
    return {
        "as drawn": plain,
        "sorted by label and score": plain.sort("y", "new"),
        "nearly identical models": World(rows, correlation=0.99999, separation=(1.2, 1.2)).draw("binary", 1, random),
    }


def lenient_blocks(runs, drop=0.0):
    """How often a lenient gate blocks, over 20 uneven slices. With a `drop`, one of 1,000 rows has lost that AUC."""
    random, equal = np.random.default_rng(4), World(int(SLICE_ROWS.sum()), separation=(1.2, 1.2))
    worse = np.sqrt(2) * special.ndtri(special.ndtr(1.2 / np.sqrt(2)) - drop)
    part = pl.Series("part", np.repeat(np.arange(len(SLICE_ROWS)), SLICE_ROWS))
    gate = {"metric": "roc_auc", "max_degradation": 0.01 if drop else 0, "slices": "all", "mode": "lenient"}
    blocked = 0
    for _ in range(runs):
        rows = equal.draw("binary", 1, random).with_columns(part)
        if drop:
            damaged = World(1000, separation=(1.2, worse)).draw("binary", 1, random)
            rows = pl.concat([rows.filter(pl.col("part") != 15), damaged.with_columns(part=pl.lit(15, pl.Int64))])
        result = evaluate(rows, "binary", metrics=["roc_auc"], slices=["part"], gates=[gate])
        blocked += any(each.status == "failed" and (not drop or each.slice == {"part": "15"}) for each in result.gates)
    return blocked / runs


def strict_passes(draw, task, gates, runs, at_once=SAMPLES_AT_ONCE, **design):
    """By gate name, the share of samples that it passes. `draw(runs, random)` gives the samples."""
    random, passed = np.random.default_rng(5), Counter()
    strict = [{"name": name, "mode": "strict", "slices": ["run"], **gate} for name, gate in gates.items()]
    names = list(dict.fromkeys(gate["metric"] for gate in gates.values()))
    for batch in _in_batches(runs, at_once):
        result = evaluate(draw(batch, random), task, metrics=names, gates=strict, **design)
        passed.update(each.name for each in result.gates if each.status == "passed")
    return {name: passed[name] / runs for name in gates}


def on_the_bound(world, task, names, runs, truth_rows=4_000_000):
    """By metric: how often a strict gate passes `new` when the truth is its bound; as a value, and as a change."""
    gates = {}
    for name in names:
        old, new = (world.truth(task, name, model, truth_rows) for model in MODELS)
        side = "max" if name in ("log_loss", "rmse", "mae", "median_absolute_error") else "min"
        gates |= {
            name: {"metric": name, side: new},
            f"{name} change": {"metric": name, "min_improvement": abs(new - old)},
        }
    shares = strict_passes(lambda *args: world.draw(task, *args), task, gates, runs, **world.design)
    return {name: (shares[name], shares[f"{name} change"]) for name in names}


def nearly_flawless(positives, runs):
    """How often a strict gate passes an AUC of about 0.99 on its bound: as a value, and as a loss against `old`.

    Both models' errors have long tails, so most of what is lost lies in a few positives that a sample may miss.
    """

    def draw(runs, random, rows=10 * positives):
        y = random.random(runs * rows) < 0.1
        old = 6.0 * y + random.standard_t(4, len(y))
        new = old + 0.6 * random.standard_t(2, len(y))
        scores = {"old": special.expit(old / 9), "new": special.expit(new / 9)}
        return pl.DataFrame({"y": y, **scores, "run": np.arange(len(y)) // rows})

    population = draw(1, np.random.default_rng(6), 4_000_000)
    old, new = (ORACLES["roc_auc"](population["y"], population[model]) for model in MODELS)
    gates = {"value": {"metric": "roc_auc", "min": new}, "change": {"metric": "roc_auc", "max_degradation": old - new}}
    return strict_passes(draw, "binary", gates, runs)


def few_disagreements(expected, runs, *, weighted=False, rows=1000):
    """`new` is `old` with about so many right answers turned wrong, and the gates allow exactly the loss expected."""
    world, rate = World(rows, weighted=weighted), expected / rows

    def draw(runs, random):
        sample = world.draw("binary", runs, random)
        right = (pl.col("old") >= 0.5) == pl.col("y")
        spoiled = right & pl.Series(random.random(len(sample)) < rate / accuracy)
        return sample.with_columns(new=pl.when(spoiled).then(1 - pl.col("old")).otherwise("old"))

    big = replace(world, rows=1_000_000).draw("binary", 1, np.random.default_rng(6))
    y, old = big["y"].to_numpy(), big["old"].to_numpy()
    right, true_class = (old >= 0.5) == y, np.where(y, old, 1 - old)
    accuracy = right.mean()
    losses = {"accuracy": rate, "log_loss": rate * special.logit(true_class[right]).mean()}
    gates = {name: {"metric": name, "max_degradation": float(loss)} for name, loss in losses.items()}
    return strict_passes(draw, "binary", gates, runs, **world.design)
