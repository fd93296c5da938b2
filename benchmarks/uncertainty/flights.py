"""Coverage on real data: days of the bundled flights, drawn at random, and evaluated with the flagship's config.

The truth is scikit-learn's value on all 122 days. Days are drawn with replacement, so that they are independent draws
from that population, and are laid on a calendar of their own, as if they had followed each other.
"""

from collections import Counter
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from sklearn import metrics

import evalflow
from benchmarks.uncertainty.worlds import ORACLES

CONFIG = Path(__file__).parents[2] / "configs" / "flights.yaml"
METRICS = {name: ORACLES[name] for name in ("roc_auc", "average_precision", "log_loss", "accuracy", "f1", "recall")}
METRICS["brier"] = metrics.brier_score_loss


def coverage(days, runs):
    """By metric: how often the candidate's interval holds the truth, and that of its difference from the champion."""
    flights = pl.read_parquet(CONFIG.parent / "data" / "flights.parquet")
    by_day = flights.sort("date", maintain_order=True).partition_by("date")
    truth = {
        (name, model): oracle(flights["late"].to_numpy(), flights[f"p_{model}"].to_numpy())
        for name, oracle in METRICS.items()
        for model in ("champion", "candidate")
    }
    random, held = np.random.default_rng(7), Counter()
    for _ in range(runs):
        drawn = random.integers(len(by_day), size=days)
        sample = pl.concat(
            by_day[day].with_columns(date=date(2013, 9, 1) + timedelta(position)) for position, day in enumerate(drawn)
        )
        result = evalflow.run(CONFIG, data={"holdout": sample}).evaluations[0]
        for paired, records in enumerate((result.metrics, result.comparisons)):
            for each in records:
                if each.metric in METRICS and each.model == "candidate" and not each.slice:
                    true = truth[each.metric, "candidate"] - paired * truth[each.metric, "champion"]
                    held[each.metric, paired] += each.low <= true <= each.high
    return {name: (held[name, 0] / runs, held[name, 1] / runs) for name in METRICS}
