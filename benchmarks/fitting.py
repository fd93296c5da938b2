"""Times a fit with five-fold cross-validation, by `evalflow run` and by hand on statsmodels, as whole processes.

python -m benchmarks.fitting [--rows 1000000] [--runs 3] [ols logistic poisson multilevel]

Both sides use the same folds, and must agree on a coefficient and on the out-of-fold error. The hand-written side
gives no intervals for its metric and writes no report.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.speed.timing import run_command, time_in_turns, write_config
from benchmarks.tables import print_table

NUMBERS = [f"x{index}" for index in range(6)]
FOLDS = 5
# The task, the target and the model's further keys.
JOBS = {
    "ols": ("regression", "amount", {}),
    "logistic": ("binary", "event", {}),
    "poisson": ("count", "count", {"exposure": "exposure"}),
    "multilevel": ("regression", "amount", {"group": "site"}),
}


def make_data(path: Path, rows: int) -> None:
    generator = np.random.default_rng(0)
    numbers = generator.normal(size=(rows, len(NUMBERS)))
    region = generator.integers(0, 4, rows)
    site = generator.integers(0, 200, rows)
    exposure = generator.uniform(1, 3, rows)
    signal = numbers @ np.linspace(0.5, -0.3, len(NUMBERS)) + 0.2 * region - 0.5
    pl.DataFrame(numbers, schema=NUMBERS).with_columns(
        region=pl.Series(["east", "north", "south", "west"]).gather(region),
        site=site,
        exposure=exposure,
        fold=generator.integers(0, FOLDS, rows),
        amount=signal + generator.normal(size=200)[site] + generator.normal(size=rows),
        event=generator.binomial(1, 1 / (1 + np.exp(-signal))),
        count=generator.poisson(exposure * np.exp(signal)),
    ).write_parquet(path)


def by_hand(job: str, path: str) -> None:
    """statsmodels' fastest class for each model, on NumPy arrays."""
    data = pl.read_parquet(path)
    dummies = data["region"].to_dummies(drop_first=True)
    x = np.column_stack([np.ones(len(data)), data[NUMBERS].to_numpy(), dummies.to_numpy()])
    _, target, _ = JOBS[job]
    y = data[target].cast(float).to_numpy()
    fold = data["fold"].to_numpy()
    exposure = data["exposure"].to_numpy()
    site = data["site"].to_numpy()

    def fit(rows: np.ndarray | slice):
        if job == "ols":
            from statsmodels.regression.linear_model import OLS

            return OLS(y[rows], x[rows]).fit()
        if job == "multilevel":
            from statsmodels.regression.mixed_linear_model import MixedLM

            return MixedLM(y[rows], x[rows], site[rows]).fit()
        from statsmodels.discrete.discrete_model import Logit, Poisson

        model = Logit(y[rows], x[rows]) if job == "logistic" else Poisson(y[rows], x[rows], exposure=exposure[rows])
        return model.fit(disp=False)

    whole = fit(slice(None))
    predicted = np.empty(len(y))
    table = [whole.params, whole.bse, whole.pvalues, *whole.conf_int().T]
    for held_out in (fold == each for each in range(FOLDS)):
        fitted = fit(~held_out)
        predicted[held_out] = fitted.predict(
            x[held_out], **({"exposure": exposure[held_out]} if job == "poisson" else {})
        )
        if job == "multilevel":
            effects = {group: effect.iloc[0] for group, effect in fitted.random_effects.items()}
            predicted[held_out] += pl.Series(site[held_out]).replace_strict(effects).to_numpy()
    print(json.dumps([table[0][1], np.square(y - predicted).mean()]))


def compare(job: str, data: Path, runs: int) -> list[str]:
    task, target, keys = JOBS[job]
    error = "brier" if task == "binary" else "mse"
    model = {"fit": job, "features": [*NUMBERS, "region"], **keys}
    evaluation = {"task": task, "target": target, "models": {job: model}, "metrics": [error]}
    config = write_config(data.parent, job, {"rows": data}, evaluation | {"cross_validation": {"column": "fold"}})
    by_hand_command = [sys.executable, "-m", "benchmarks.fitting", job, "--by-hand", data]
    ours, theirs = time_in_turns({"evalflow": run_command(config), "by hand": by_hand_command}, runs).values()
    metrics = json.loads((config.with_suffix("") / "results.json").read_text())["evaluations"][0]["metrics"]
    found = {each["metric"]: each["value"] for each in metrics if not each["slice"]}
    compared = [found["fit.coefficient(term=x0)"], found[error]]
    np.testing.assert_allclose(compared, json.loads(theirs.output), rtol=1e-6)
    return [job, f"{ours.seconds:.1f} s", f"{theirs.seconds:.1f} s", f"{theirs.seconds / ours.seconds:.1f}x"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--by-hand", metavar="DATA", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.by_hand:
        by_hand(options.jobs[0], options.by_hand)
        return
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "data.parquet"
        make_data(data, options.rows)
        rows = (compare(job, data, options.runs) for job in options.jobs)
        print_table(f"Fits to {options.rows:,} rows", ["Model", "evalflow", "By hand", "Ratio"], rows)


if __name__ == "__main__":
    main()
