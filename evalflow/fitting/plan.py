"""Chooses an evaluation's folds, and says in words what was done."""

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


@dataclass(frozen=True)
class FoldPlan:
    """With no folds, one fit to `training` scores every row."""

    training: Columns
    folds: list[Fold]
    description: str
    repeats: int = 1
    leaks: list[Finding] = field(default_factory=list)  # how training has seen the rows that are scored


def plan_folds(scored: Columns, spec: EvaluationSpec, training: Rows | None) -> FoldPlan:
    options = spec.cross_validation
    if not options.enabled:
        warning = "The fitted models are scored in-sample, on the rows that they were fitted to, which flatters them."
        return FoldPlan(
            scored, [], "Fitted models are scored in-sample.", leaks=[Finding("in_sample", warning, None, True)]
        )
    if training:
        return _on_other_rows(scored, training, spec)
    if options.column:
        return _by_column(scored, options.column)
    if scored.time is not None:
        folds = forward_folds(scored.time, options.folds)
        unscored = counted(len(scored.target) - sum(len(fold.test) for fold in folds), "row")
        description = (
            f"Cross-validation goes forward in {spec.time or 'row order'}: "
            f"each of {len(folds)} blocks is predicted from all earlier "
            f"rows{', those of its own clusters included' if scored.rows.cluster_name else ''}. "
            f"The first {unscored} only train, and no model is scored on them."
        )
        return FoldPlan(scored, folds, description)
    return _at_random(scored, spec)


def _on_other_rows(scored: Columns, rows: Rows, spec: EvaluationSpec) -> FoldPlan:
    training = Columns(rows, spec)
    name = spec.cross_validation.train
    leaks = []
    if shared := _overlap(training, scored):
        warning = f"{shared:,} of the scored rows are also in the dataset {name}, so the fitted models have seen them."
        leaks.append(Finding("training_overlap", warning, None, True))
    description = f"Fitted models are trained on the dataset {name}, and their fit. values come from there."
    return FoldPlan(training, [], description, leaks=leaks)


def _overlap(training: Columns, scored: Columns) -> int:
    """How many of the scored rows are also training rows; 0 if chance explains them."""
    known = training.fingerprints()
    seen = scored.fingerprints()
    shared = int(seen.is_in(known.implode()).sum())
    # Rows of few distinct values also coincide by chance, as often as the training rows do among themselves (Good,
    # 1953). Both counts are noisy, and duplicates come in pairs, which doubles the variance of theirs.
    # Twice the chance is allowed, since the scored rows may come from a more crowded part of the range.
    chance = (int(known.is_duplicated().sum()) + 1) / (len(known) + 2)
    noise = np.sqrt(chance * (1 - chance) * (1 / len(seen) + 2 / len(known)))
    return shared if shared / len(seen) > 2 * chance + 4 * noise + _HARMLESS_OVERLAP else 0


def _at_random(scored: Columns, spec: EvaluationSpec) -> FoldPlan:
    options, classes = spec.cross_validation, scored.target.astype(np.intp) if scored.rows.classes else None
    folds = random_folds(
        len(scored.target),
        options.folds,
        repeats=options.repeats,
        seed=options.seed,
        classes=classes,
        cluster=scored.cluster,
    )
    parts = [
        f"Cross-validation uses {options.folds} random folds (seed {options.seed})",
        *(["stratified by class"] if classes is not None else []),
        *([f"with each {cluster} kept whole"] if (cluster := scored.rows.cluster_name) else []),
        *([f"drawn {options.repeats} times and numbered on"] if options.repeats > 1 else []),
    ]
    return FoldPlan(scored, folds, ", ".join(parts) + ".", options.repeats)


def _by_column(scored: Columns, name: str) -> FoldPlan:
    column = scored.factor(Wanted(name, "text"))
    leaks = []
    if scored.cluster is not None:
        pairs = np.unique(scored.cluster.codes * len(column.levels) + column.codes)
        if split := int((np.bincount(pairs // len(column.levels)) > 1).sum()):
            warning = (
                f"The folds of {name} split {counted(split, 'cluster')}, so training sees rows like the scored ones."
            )
            leaks.append(Finding("split_clusters", warning, None, True))
    return FoldPlan(
        scored, column_folds(column), f"Cross-validation holds out each value of {name} in turn.", leaks=leaks
    )
