"""How often a strict gate passes an order-based value that is exactly on its bound.

Prints the table of docs/series.md: `python -m benchmarks.uncertainty.series`.
"""

import click
import numpy as np
import polars as pl
from scipy import signal

import evalflow
from benchmarks.tables import print_table

ROWS = (20, 50, 200)
CORRELATIONS = (-0.8, 0, 0.8, 0.95)
LAGS = (1, 3, 7)


def autoregressive(random, runs, rows, correlation):
    """Stationary AR(1) series with variance 1, by run and time."""
    shocks = random.normal(size=(runs, rows))
    shocks[:, 1:] *= np.sqrt(1 - correlation**2)
    return signal.lfilter([1], [1, -correlation], shocks)


def strict_passes(rows, correlation, runs, lags=LAGS):
    """By metric, the shares of runs that pass `min` and `max` at the true value, and "no worse" for equal models.

    Each run is one series and one slice. The target is a random walk, so its naive error is that of either model.
    """
    random = np.random.default_rng(0)
    y = random.normal(size=(runs, rows)).cumsum(axis=1)
    old = autoregressive(random, runs, rows, correlation)
    new = 0.6 * old + 0.8 * autoregressive(random, runs, rows, correlation)
    run, time = np.indices(y.shape)
    columns = {"run": run, "time": time, "y": y, "old": y + old, "new": y + new}
    truths = {f"acf(lag={lag})": correlation**lag for lag in lags} | {"mase": 1}
    gates = [
        {"name": f"{metric} {kind}", "metric": metric, kind: bound, "slices": ["run"], "mode": "strict"}
        for metric, truth in truths.items()
        for kind, bound in (("min", truth), ("max", truth), ("max_degradation", 0))
    ]
    evaluation = {"task": "forecast", "target": "y", "time": "time", "series": "run", "metrics": [], "gates": gates}
    evaluation |= {"dataset": "rows", "models": {"old": "old", "new": "new"}, "baseline": "old"}
    frame = pl.DataFrame({name: values.ravel() for name, values in columns.items()})
    result = evalflow.run({"name": "series", "evaluations": {"study": evaluation}}, data={"rows": frame})
    passes = {gate["name"]: 0 for gate in gates}
    for verdict in result.evaluations[0].gates:
        passes[verdict.name] += verdict.status == "passed"
    return {metric: [passes[gate["name"]] / runs for gate in gates if gate["metric"] == metric] for metric in truths}


@click.command()
@click.option("--runs", default=500, show_default=True)
def main(runs):
    def row(rows, correlation):
        shares = strict_passes(rows, correlation, runs).values()
        return [f"{rows:,}", f"{correlation:g}", *(" / ".join(f"{100 * s:.1f}" for s in each) for each in shares)]

    print_table(
        "Strict passes on the bound, %: min / max / no worse than an equal baseline",
        ["Rows", "AR(1)", *(f"acf(lag={lag})" for lag in LAGS), "mase"],
        (row(rows, correlation) for rows in ROWS for correlation in CORRELATIONS),
    )


if __name__ == "__main__":
    main()
