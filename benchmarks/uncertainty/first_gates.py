"""How often the gates that `init` writes for one day's file pass on later days: healthy ones, and bad ones.

python -m benchmarks.uncertainty.first_gates [HEALTHY DAYS]
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit, softmax

import evalflow
from evalflow.starter.guessing import guess_config
from evalflow.tasks.hints import Choices

World = Callable[[np.random.Generator], pl.DataFrame]

_DAYS_PER_CONFIG = 20  # the day that `init` sees is a draw too
NEW, OLD, Y = pl.col("pred_new"), pl.col("pred_old"), pl.col("y")


def events(rows: int, log_odds: float = 0, regions: int = 1) -> World:
    """The two models are equally good, which is the hardest healthy case."""

    def day(random: np.random.Generator) -> pl.DataFrame:
        signal = random.normal(log_odds, 1.8, rows)
        models = {name: expit(signal + random.normal(0, 0.4, rows)) for name in ("pred_old", "pred_new")}
        region = [f"r{at}" for at in random.integers(0, regions, rows)]
        return pl.DataFrame({"y": (random.random(rows) < expit(signal)) * 1, **models, "region": region})

    return day


def amounts(rows: int, *, has_long_tail: bool) -> World:
    def day(random: np.random.Generator) -> pl.DataFrame:
        signal = random.normal(size=rows)
        models = {name: signal + random.normal(0, 0.2, rows) for name in ("pred_old", "pred_new")}
        columns = {"y": signal + random.normal(0, 0.8, rows), **models}
        if has_long_tail:
            return pl.DataFrame({name: np.exp(values + (name != "y") * 0.3) for name, values in columns.items()})
        return pl.DataFrame({name: 100 + 10 * values for name, values in columns.items()})

    return day


def classes(rows: int) -> World:
    def day(random: np.random.Generator) -> pl.DataFrame:
        logits = random.normal(0, 2, (rows, 4))
        y = (softmax(logits, axis=1).cumsum(axis=1) < random.random((rows, 1))).sum(axis=1)
        models = {name: (logits + random.normal(0, 0.5, (rows, 4))).argmax(axis=1) for name in ("pred_old", "pred_new")}
        return pl.DataFrame({"y": y, **models})

    return day


WORLDS = {
    "Two classes, 150 rows": events(150),
    "2% positives, 2,000 rows": events(2000, log_odds=-5.3),
    "40 slices, 3,000 rows": events(3000, regions=40),
    "Four classes, 300 rows": classes(300),
    "Amounts, 200 rows": amounts(200, has_long_tail=False),
    "Log-normal amounts, 1,000 rows": amounts(1000, has_long_tail=True),
}

_TYPICAL = pl.col("pred_old").median().cast(pl.Float64)
BAD_DAYS: dict[str, Callable[[pl.DataFrame], pl.DataFrame]] = {
    "labels shuffled": lambda day: day.with_columns(Y.shuffle(0)),
    "both constant": lambda day: day.with_columns(pred_old=_TYPICAL, pred_new=_TYPICAL),
    "both divided by 100": lambda day: day.with_columns(OLD / 100, NEW / 100),
    "the candidate is the label": lambda day: day.with_columns(pred_new=Y),
    "the candidate nearly is": lambda day: day.with_columns(pred_new=Y * 0.9999 + 0.00005),
    "constant, on a calmer day or with a class absent": lambda day: day.filter(Y.quantile(0.6) >= Y).with_columns(
        pred_old=Y.median(), pred_new=Y.median()
    ),
    "all zeros": lambda day: day.with_columns(pred_old=0, pred_new=0),
    "blanks on the worst misses": lambda day: day.with_columns(
        pred_new=pl.when((Y - NEW).rank("ordinal") <= pl.len() * 0.99).then(NEW)
    ),
    "a useless candidate": lambda day: day.with_columns(NEW.shuffle(0)),
    "a third of the rows": lambda day: day.head(len(day) // 3),
}


def first_config(day: pl.DataFrame) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        day.write_parquet(path := Path(folder) / "day.parquet")
        config = guess_config(str(path), Choices(), {}).as_dict()
    config["evaluations"]["release"]["metrics"] = ["rows"]  # and the gated ones; the others only cost time
    return {"evaluations": config["evaluations"]}


def passes(config: dict[str, Any], day: pl.DataFrame) -> bool:
    try:
        return bool(evalflow.run(config, data={"data": day}))
    except (evalflow.ConfigError, evalflow.DataError):
        return False


def study(world: World, healthy_days: int, seed: int = 0) -> tuple[float, list[str]]:
    """The share of healthy days that pass, and the bad days that do. Every fifth config meets each bad day."""
    random = np.random.default_rng(seed)
    healthy = []
    missed = []
    for start in range(0, healthy_days, _DAYS_PER_CONFIG):
        config = first_config(world(random))
        healthy += [passes(config, world(random)) for _ in range(min(_DAYS_PER_CONFIG, healthy_days - start))]
        if start % (5 * _DAYS_PER_CONFIG) == 0:
            missed += [name for name, spoil in BAD_DAYS.items() if passes(config, spoil(world(random)))]
    return float(np.mean(healthy)), missed


if __name__ == "__main__":
    print("| File | Healthy days that pass | Bad days that pass |\n|---|---|---|")
    for title, each in WORLDS.items():
        share, bad = study(each, int(sys.argv[1]) if sys.argv[1:] else 200)
        print(f"| {title} | {share:.1%} | {', '.join(bad) or 'none'} |", flush=True)
