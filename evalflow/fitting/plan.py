"""Chooses an evaluation's folds, and says in words what was done."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from evalflow.data.rows import Rows
from evalflow.errors import counted
from evalflow.fitting.columns import Columns
from evalflow.fitting.folds import Fold, column_folds, forward_folds, random_folds
from evalflow.result.records import Finding
from evalflow.sources.dataset import Wanted
from evalflow.spec.sections import EvaluationSpec

# So small a share of repeated rows is common in clean data, and hardly moves a metric.
_HARMLESS_OVERLAP = 0.01
# A leak refuses gates, so it must stand out from the noise by this many standard errors.
_CLEAR_OF_NOISE = 4


@dataclass(frozen=True)
class FoldPlan:
    """With no folds, one fit to `training` scores every row."""

    training: Columns
    draw: Callable[[], list[Fold]] | None  # gives the same folds each time
    description: str
    repeats: int = 1
    leaks: list[Finding] = field(default_factory=list)  # how training has seen the rows that are scored

    @property
    def folds(self) -> list[Fold]:
        return self.draw() if self.draw else []


def plan_folds(scored: Columns, spec: EvaluationSpec, training: Rows | None) -> FoldPlan:
    options = spec.cross_validation
    if not options.enabled:
        warning = "The fitted models are scored in-sample, on the rows that they were fitted to, which flatters them."
        return FoldPlan(scored, None, "Fitted models are scored in-sample.", leaks=[_leak("in_sample", warning)])
    if training:
        return _on_other_rows(scored, training, spec)
    if options.column:
        return _by_column(scored, options.column)
    if scored.time is not None:
        return _forward_in_time(scored, scored.time, spec)
    return _at_random(scored, spec)


def _leak(code: str, message: str) -> Finding:
    return Finding(code, message, None, prominent=True)


def _forward_in_time(scored: Columns, time: np.ndarray, spec: EvaluationSpec) -> FoldPlan:
    folds = forward_folds(time, spec.cross_validation.folds)
    unscored = len(scored.target) - sum(len(fold.test) for fold in folds)
    own_clusters = ", those of its own clusters included" if scored.rows.cluster_name else ""
    description = (
        f"Cross-validation goes forward in {spec.time or 'row order'}: "
        f"each of {len(folds)} blocks is predicted from all earlier rows{own_clusters}. "
        f"The first {counted(unscored, 'row')} only train, and no model is scored on them."
    )
    return FoldPlan(scored, lambda: folds, description)


def _on_other_rows(scored: Columns, rows: Rows, spec: EvaluationSpec) -> FoldPlan:
    training = Columns(rows, spec)
    name = spec.cross_validation.train
    leaks = []
    if shared := _overlap(training, scored):
        warning = f"{shared:,} of the scored rows are also in the dataset {name}, so the fitted models have seen them."
        leaks.append(_leak("training_overlap", warning))
    description = f"Fitted models are trained on the dataset {name}, and their fit. values come from there."
    return FoldPlan(training, None, description, leaks=leaks)


def _overlap(training: Columns, scored: Columns) -> int:
    """How many of the scored rows are also training rows; 0 if chance explains them."""
    training_rows = training.fingerprints()
    scored_rows = scored.fingerprints()
    shared = int(scored_rows.is_in(training_rows.implode()).sum())
    # Rows of few distinct values also coincide by chance, as often as the training rows do among themselves (Good,
    # 1953). Both counts are noisy, and duplicates come in pairs, which doubles the variance of theirs.
    # Twice the chance is allowed, since the scored rows may come from a more crowded part of the range.
    chance = (int(training_rows.is_duplicated().sum()) + 1) / (len(training_rows) + 2)
    noise = np.sqrt(chance * (1 - chance) * (1 / len(scored_rows) + 2 / len(training_rows)))
    return shared if shared / len(scored_rows) > 2 * chance + _CLEAR_OF_NOISE * noise + _HARMLESS_OVERLAP else 0


def _at_random(scored: Columns, spec: EvaluationSpec) -> FoldPlan:
    options = spec.cross_validation
    classes = scored.target.astype(np.intp) if scored.rows.classes else None
    # A shuffle can use only one thread, so it runs beside the first fit.
    thread = ThreadPoolExecutor(1)
    folds = thread.submit(
        random_folds,
        len(scored.frame),
        options.folds,
        repeats=options.repeats,
        seed=options.seed,
        classes=classes,
        cluster=scored.cluster,
    )
    thread.shutdown(wait=False)
    parts = [f"Cross-validation uses {options.folds} random folds (seed {options.seed})"]
    if classes is not None:
        parts.append("stratified by class")
    if scored.rows.cluster_name:
        parts.append(f"with each {scored.rows.cluster_name} kept whole")
    if options.repeats > 1:
        parts.append(f"drawn {options.repeats} times and numbered on")
    return FoldPlan(scored, folds.result, ", ".join(parts) + ".", options.repeats)


def _by_column(scored: Columns, name: str) -> FoldPlan:
    column = scored.factor(Wanted(name, "text"))
    leaks = []
    if scored.cluster is not None:
        cluster_and_fold = np.unique(scored.cluster.codes * len(column.levels) + column.codes)
        folds_per_cluster = np.bincount(cluster_and_fold // len(column.levels))
        if split := int((folds_per_cluster > 1).sum()):
            warning = (
                f"The folds of {name} split {counted(split, 'cluster')}, so training sees rows like the scored ones."
            )
            leaks.append(_leak("split_clusters", warning))
    folds = column_folds(column)
    return FoldPlan(scored, lambda: folds, f"Cross-validation holds out each value of {name} in turn.", leaks=leaks)
