"""Simulated predictions of two models whose true metrics are known."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from scipy import signal, special
from sklearn import metrics

MODELS = {"old": "old", "new": "new"}
CLUSTER_ROWS, CLUSTER_CORRELATION, SERIAL_CORRELATION = 20, 0.3, 0.8


@dataclass(frozen=True)
class World:
    rows: int
    positives: float = 0.3
    dependence: str | None = None  # "clusters" or "serial"
    weighted: bool = False
    lognormal: bool = False
    correlation: float = 0.8
    separation: tuple[float, float] = (1.2, 1.35)  # of the classes' scores, by model, in standard deviations

    @property
    def design(self):
        """The config keys that describe the sample."""
        keys = {"clusters": {"cluster": "cluster"}, "serial": {"time": "time"}, None: {}}[self.dependence]
        return keys | ({"weight": "weight"} if self.weighted else {})

    def draw(self, task, runs, random):
        """Independent samples, told apart by the column `run`."""
        first, other, latent = (self._normal(runs, random) for _ in range(3))
        noise = first, self.correlation * first + np.sqrt(1 - self.correlation**2) * other
        if task == "binary":
            y = latent < special.ndtri(self.positives)
            old, new = (
                special.expit(d * (d * y + each) - d * d / 2 + special.logit(self.positives))
                for d, each in zip(self.separation, noise, strict=True)
            )
        else:
            errors = [np.exp(each) - np.exp(0.5) for each in noise] if self.lognormal else noise
            y = 10 + 1.5 * latent + errors[0]
            old, new = y - errors[0], y - 0.9 * errors[1]
        row = np.arange(runs * self.rows)
        design = {"run": row // self.rows, "time": row % self.rows, "cluster": row // CLUSTER_ROWS}
        return pl.DataFrame({"y": y, "old": old, "new": new, "weight": random.lognormal(size=len(y)), **design})

    def _normal(self, runs, random):
        values = random.normal(size=(runs, self.rows))
        if self.dependence == "serial":
            values[:, 1:] *= np.sqrt(1 - SERIAL_CORRELATION**2)
            values = signal.lfilter([1], [1, -SERIAL_CORRELATION], values)
        if self.dependence == "clusters":
            shared = random.normal(size=(runs, self.rows // CLUSTER_ROWS)).repeat(CLUSTER_ROWS, axis=1)
            values = np.sqrt(CLUSTER_CORRELATION) * shared + np.sqrt(1 - CLUSTER_CORRELATION) * values
        return values.ravel()

    def truth(self, task, metric, model, rows=4_000_000):
        """By scikit-learn, on a huge sample. Dependence and weights leave the truth as it is."""
        same = World(rows, self.positives, None, False, self.lognormal, self.correlation, self.separation)
        return _truth(same, task, metric, model)


def _at_half(function):
    return lambda y, score: function(y, score >= 0.5)


def _ks(y, score):
    false_rate, true_rate, _ = metrics.roc_curve(y, score)
    return np.max(true_rate - false_rate)


def _recall_at_fpr(y, score):
    false_rate, true_rate, _ = metrics.roc_curve(y, score)
    return true_rate[false_rate <= 0.1].max()


def _recall_at_precision(y, score):
    precision, recall, _ = metrics.precision_recall_curve(y, score)
    return recall[precision >= 0.6].max()


ORACLES = {
    "roc_auc": metrics.roc_auc_score,
    "average_precision": metrics.average_precision_score,
    "f1": _at_half(metrics.f1_score),
    "recall": _at_half(metrics.recall_score),
    "log_loss": metrics.log_loss,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
    "accuracy": _at_half(metrics.accuracy_score),
    "mcc": _at_half(metrics.matthews_corrcoef),
    "ks": _ks,
    "recall_at_fpr(fpr=0.1)": _recall_at_fpr,
    "recall_at_precision(precision=0.6)": _recall_at_precision,
    "median_absolute_error": metrics.median_absolute_error,
}


@cache
def _population(world, task):
    return world.draw(task, 1, np.random.default_rng(1)).select("y", "old", "new")


@cache
def _truth(world, task, metric, model):
    rows = _population(world, task)
    return float(ORACLES[metric](rows["y"].to_numpy(), rows[model].to_numpy()))
