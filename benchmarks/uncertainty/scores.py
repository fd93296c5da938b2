"""The task `scores`: how often intervals hold the truth, and how often a strict gate passes a percentile on its bound.

python -m benchmarks.uncertainty.scores [SAMPLES]
"""

import sys
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import signal, special, stats

import evalflow
from benchmarks.tables import print_table

MODELS = ("old", "new")
SKILL = {"old": 0.3, "new": 0.5}  # on the probit scale
SAMPLES_OF_A_QUESTION = 5
SAMPLES_AT_ONCE = 250  # as slices of one run; few enough that each keeps all its buckets
MOST_ROWS_AT_ONCE = 2_000_000
LOGNORMAL = stats.lognorm(1)
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(80)
NODE_WEIGHTS = NODE_WEIGHTS / NODE_WEIGHTS.sum()


def evaluate(rows, scores, **keys):
    models = {model: "{score}_" + model for model in MODELS}
    evaluation = {"task": "scores", "scores": scores, "models": models, "baseline": "old", **keys}
    return evalflow.run({"evaluations": {"study": evaluation}}, data={"rows": rows}).evaluations[0]


def batches(runs, rows):
    size = min(SAMPLES_AT_ONCE, max(MOST_ROWS_AT_ONCE // rows, 1))
    return [min(size, runs - done) for done in range(0, runs, size)]


def correlated(random, count, correlation=0.8):
    shared, own = random.normal(size=(2, count))
    return {"old": shared, "new": correlation * shared + np.sqrt(1 - correlation**2) * own}


def coverage(draw, truths, scores, rows, runs, **keys):
    """By metric, for the value and for the paired difference. `truths` gives each metric's value for a model."""
    random = np.random.default_rng(7)
    held = Counter()
    for batch in batches(runs, rows):
        sample = draw(batch * rows, random).with_columns(run=np.arange(batch * rows) // rows)
        result = evaluate(sample, scores, metrics=list(truths), slices=["run"], **keys)
        for paired, records in enumerate((result.metrics, result.comparisons)):
            for each in (each for each in records if each.slice and each.model == "new"):
                true = truths[each.metric]("new") - paired * truths[each.metric]("old")
                held[each.metric, paired] += None not in (each.low, each.high) and each.low <= true <= each.high
    return {name: (held[name, 0] / runs, held[name, 1] / runs) for name in truths}


def chance_of_right(model):
    """At each node of the questions' difficulty."""
    return special.ndtr(SKILL[model] + NODES)


def sampled_answers(questions, runs):
    """Each question has five samples, and half of all variance lies between questions."""

    def draw(rows, random):
        question = np.arange(rows) // SAMPLES_OF_A_QUESTION
        ease = correlated(random, question[-1] + 1)
        columns = {"question": question}
        for model in MODELS:
            latent = ease[model][question] + random.normal(size=rows)
            columns[f"correct_{model}"] = latent + SKILL[model] > 0
            columns[f"grade_{model}"] = 1 + np.digitize(latent + SKILL[model], [-2, -1, 0, 1])
            columns[f"latency_{model}"] = np.exp(latent / 2 - SKILL[model])
        return pl.DataFrame(columns)

    truths = {
        "mean(of=correct)": lambda model: NODE_WEIGHTS @ chance_of_right(model),
        "mean(of=grade)": lambda model: 1 + special.ndtr((SKILL[model] - np.arange(-2, 2)) / np.sqrt(2)).sum(),
        "mean(of=latency)": lambda model: np.exp(1 / 4 - SKILL[model]),
        "pass_at(of=correct, k=3)": lambda model: NODE_WEIGHTS @ (1 - (1 - chance_of_right(model)) ** 3),
    }
    scores = {"correct": "higher", "grade": "higher", "latency": "lower"}
    return coverage(draw, truths, scores, questions * SAMPLES_OF_A_QUESTION, runs, cluster="question")


# The shares of wrong answers that a judge passes, and of right ones that it fails. None: continuous scores.
JUDGES = {"lenient judge": (0.3, 0.05), "good judge": (0.06, 0.02), "continuous": None}


def judged_answers(judge, units, runs, *, rows_of_a_unit=1):
    """A fifth of the units are graded, the same ones for both models."""

    def draw(rows, random):
        unit = np.arange(rows) // rows_of_a_unit
        ease = correlated(random, unit[-1] + 1)
        is_graded = (random.random(unit[-1] + 1) < 0.2)[unit]
        columns = {"unit": unit}
        for model in MODELS:
            true = ease[model][unit] + random.normal(size=rows) + SKILL[model]
            if JUDGES[judge]:
                true = true > 0
                judged = true ^ (random.random(rows) < np.take(JUDGES[judge], true))
            else:
                judged = 0.8 * true + 0.5 + random.normal(0, 0.7, rows)
            columns[f"judge_{model}"] = judged
            columns[f"human_{model}"] = np.where(is_graded, true, np.nan)
        return pl.DataFrame(columns)

    truth = (lambda model: NODE_WEIGHTS @ chance_of_right(model)) if JUDGES[judge] else SKILL.get
    truths = {"corrected_mean(of=judge, by=human)": truth}
    design = {"cluster": "unit"} if rows_of_a_unit > 1 else {}
    scores = {"judge": "higher", "human": "higher"}
    (found,) = coverage(draw, truths, scores, units * rows_of_a_unit, runs, **design).values()
    return found


@dataclass(frozen=True)
class Latencies:
    """The candidate's are a tenth shorter. Both come from standard normals, which correlate at 0.8."""

    tail: stats.rv_continuous = LOGNORMAL
    cluster_rows: int = 1
    likeness: float = 0.0  # the share of the variance that lies between clusters
    slow_share: float = 0.0  # of the clusters are slow throughout, and the others' rows are independent
    autocorrelation: float = 0.0
    is_weighted: bool = False
    step: float = 0.0  # to which they are rounded up

    @property
    def design(self):
        named = {"cluster": self.cluster_rows > 1, "time": self.autocorrelation, "weight": self.is_weighted}
        return {key: key for key, is_used in named.items() if is_used}

    def at(self, shares, model):
        values = self.tail.ppf(shares) * (0.9 if model == "new" else 1)
        return np.ceil(values / self.step) * self.step if self.step else values

    def draw(self, rows, random):
        cluster = np.arange(rows) // self.cluster_rows
        of_clusters = correlated(random, cluster[-1] + 1)
        of_rows = correlated(random, rows)
        columns = {"cluster": cluster, "time": np.arange(rows), "weight": random.lognormal(size=rows)}
        for model in MODELS:
            phi = self.autocorrelation
            own = signal.lfilter([np.sqrt(1 - phi**2)], [1, -phi], of_rows[model])
            shares = special.ndtr(
                np.sqrt(self.likeness) * of_clusters[model][cluster] + np.sqrt(1 - self.likeness) * own
            )
            is_slow = special.ndtr(of_clusters[model][cluster]) < self.slow_share
            shares = np.where(is_slow, 1 - self.slow_share * shares, (1 - self.slow_share) * shares)
            columns[f"latency_{model}"] = self.at(shares, model)
        return pl.DataFrame(columns)


LATENCIES = {
    "lognormal": Latencies(),
    "Pareto": Latencies(tail=stats.pareto(1.5)),
    "whole seconds": Latencies(step=1),
    "uneven weights": Latencies(is_weighted=True),
    "AR(0.8)": Latencies(autocorrelation=0.8),
    "clusters of 5": Latencies(cluster_rows=5, likeness=0.5),
    "clusters of 10, 3% slow": Latencies(cluster_rows=10, slow_share=0.03),
}
LEVELS = (0.95, 0.99)


def percentile_on_the_bound(world, rows, runs):
    """By level, how often the upper limit is below the truth, of the value and of the change.

    That is how often a strict gate passes a model that just breaches its bound. It spares each gate's advice.
    """
    levels = {f"quantile(of=latency, q={level})": level for level in LEVELS}
    truths = {
        name: (world.at(level, "new"), world.at(level, "new") - world.at(level, "old"))
        for name, level in levels.items()
    }
    random = np.random.default_rng(8)
    passed = Counter()
    for batch in batches(runs, rows):
        sample = world.draw(batch * rows, random).with_columns(run=np.arange(batch * rows) // rows)
        result = evaluate(sample, {"latency": "lower"}, metrics=list(levels), slices=["run"], **world.design)
        for paired, records in enumerate((result.metrics, result.comparisons)):
            for each in (each for each in records if each.slice and each.model == "new" and each.high is not None):
                passed[levels[each.metric], paired] += each.high < truths[each.metric][paired]
    return {level: (passed[level, 0] / runs, passed[level, 1] / runs) for level in LEVELS}


def percents(shares):
    return " / ".join(f"{100 * share:.1f}" for share in shares)


def print_coverage(runs):
    columns = {}
    for units in (200, 5000):
        found = sampled_answers(units, runs)
        found |= {f"corrected_mean, {judge}": judged_answers(judge, units, runs) for judge in JUDGES}
        found["corrected_mean, lenient judge, clusters of 3"] = judged_answers(
            "lenient judge", units, runs, rows_of_a_unit=3
        )
        columns[f"{units:,} units"] = found
    names = next(iter(columns.values()))
    table = [[name, *(percents(found[name]) for found in columns.values())] for name in names]
    print_table("Coverage of 95% intervals, for a value / for its paired difference", ["", *columns], table)


def print_percentiles(runs):
    sizes = (50, 100, 400, 1000, 5000)
    table = []
    for name, world in LATENCIES.items():
        found = [percentile_on_the_bound(world, rows, runs) for rows in sizes]
        table += [[f"{name}, q={level}", *(percents(each[level]) for each in found)] for level in LEVELS]
    title = "Strict gates that pass on their bound, for a value / for a change"
    print_table(title, ["", *(f"{rows:,} rows" for rows in sizes)], table)


if __name__ == "__main__":
    samples = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print_coverage(samples)
    print_percentiles(samples)
