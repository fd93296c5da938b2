"""Error rates of gates that compare groups, and of `select`: `python -m benchmarks.uncertainty.choices`.

A sample of groups is a model of its own, so that many share a run.
"""

import click
import numpy as np
import polars as pl

import evalflow
from benchmarks.tables import print_table

HIGHEST_RATE = 0.5
ON_THE_BOUND = {"min_ratio": 0.8, "max_gap": 0.1}  # both put the lowest rate at 0.4
# The number of groups, how many of them have the lowest rate, and the rows of each.
GROUPS = [(2, 1, 50), (2, 1, 1000), (10, 1, 1000), (10, 5, 50), (10, 5, 1000)]
CANDIDATES = 8
_MODELS_AT_ONCE = 250


def _evaluate(rows, **evaluation):
    config = {"evaluations": {"study": {"task": "binary", "target": "y", "metrics": ["rows"], **evaluation}}}
    return evalflow.run(config, data={"rows": rows}).evaluations[0]


def groups_on_the_bound(groups, low_groups, rows, runs, lowest_rate=0.4):
    """By kind of bound: how often a strict gate passes, and how often a lenient one blocks."""
    random = np.random.default_rng(11)
    group = np.repeat(np.arange(groups), rows)
    rate = np.where(group < low_groups, lowest_rate, HIGHEST_RATE)
    statuses = []
    for done in range(0, runs, _MODELS_AT_ONCE):
        models = [f"m{index}" for index in range(min(_MODELS_AT_ONCE, runs - done))]
        frame = pl.DataFrame({"y": random.random(len(group)) < 0.5, "group": group})
        frame = frame.with_columns(pl.Series(name, random.random(len(group)) < rate) for name in models)
        # A lenient gate shares its error rate among its models, so each has a gate of its own.
        gates = [
            {"metric": "selection_rate", "slices": ["group"], "mode": mode, "models": judged, **ON_THE_BOUND}
            for mode, judged in (("strict", models), *(("lenient", [name]) for name in models))
        ]
        gates = [
            {key: value for key, value in gate.items() if key != other} for gate in gates for other in ON_THE_BOUND
        ]
        statuses += _evaluate(frame, models={name: {"label": name} for name in models}, gates=gates).gates

    def share(kind, mode, status):
        return sum((each.kind, each.mode, each.status) == (kind, mode, status) for each in statuses) / runs

    return {kind: (share(kind, "strict", "passed"), share(kind, "lenient", "failed")) for kind in ON_THE_BOUND}


def equal_candidates(runs, rows=1000):
    """How often a run passes with `select`, and how often some candidate's ordinary interval shows a gain."""
    random = np.random.default_rng(12)
    names = ["live", *(f"candidate_{index}" for index in range(CANDIDATES))]
    passed = 0
    some_gain = 0
    for _ in range(runs):
        y = random.random(rows) < 0.3
        signal = y + random.normal(size=rows)
        scores = {name: 1 / (1 + np.exp(1.3 - signal - random.normal(0, 0.5, rows))) for name in names}
        result = _evaluate(
            pl.DataFrame({"y": y, **scores}),
            models={name: name for name in names},
            baseline="live",
            select="log_loss",
            gates=[{"metric": "log_loss", "min_improvement": 0, "mode": "strict"}],
        )
        passed += result.status == "passed"
        some_gain += any(each.high < 0 for each in result.comparisons if each.metric == "log_loss")
    return passed / runs, some_gain / runs


@click.command()
@click.option("--runs", default=1000, show_default=True)
@click.argument("only", nargs=-1, type=click.Choice(["groups", "select"]))
def main(runs, only):
    if not only or "groups" in only:
        rows = (
            [
                f"{groups} groups of {size:,} rows, {low} at the bound",
                *(
                    f"{100 * share:.1f}"
                    for pair in groups_on_the_bound(groups, low, size, runs).values()
                    for share in pair
                ),
            ]
            for groups, low, size in GROUPS
        )
        header = [f"{kind}: {outcome}" for kind in ON_THE_BOUND for outcome in ("strict passes", "lenient blocks")]
        print_table("Groups on the bound, %", ["", *header], rows)
    if not only or "select" in only:
        shares = [f"{share:.1%}" for share in equal_candidates(runs)]
        print_table("Eight candidates as good as the baseline", ["select passes", "some candidate gains"], [shares])


if __name__ == "__main__":
    main()
