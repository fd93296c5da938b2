"""Which rows train and which are scored. All the models of an evaluation share one set of folds.

scikit-learn's splitters are not used, since a regression must not need that package, and they would move rows to other
folds. They also do less: here one rule covers any mix of shuffling, classes, clusters and repeats, and the rows of one
time stay in one fold, where `TimeSeriesSplit` cuts by position.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from evalflow.errors import DataError
from evalflow.fitting.sample import Factor, Indices, rows_by_code


class Fold(NamedTuple):
    name: str
    test: Indices
    train: Callable[[], Indices]  # made on demand: there may be as many folds as rows
    repeat: int = 0
    is_forward: bool = False  # it trains on the earlier rows, and not on all the others


def random_folds(
    rows: int, count: int, *, repeats: int, seed: int, classes: Indices | None = None, cluster: Factor | None = None
) -> list[Fold]:
    """Deal shuffled rows, or whole clusters, to the folds in turn; class by class, if there are classes.

    The folds of later repeats carry on the numbering.
    """
    # A unit is what is dealt: a row, or a cluster.
    unit = None if cluster is None else cluster.dense()
    units = rows if unit is None else int(unit.max()) + 1
    _refuse_too_few(units, count, count, "rows" if cluster is None else "clusters")
    strata = None if classes is None else _rarest_class(classes, unit, units)
    generator = np.random.default_rng(seed)
    folds: list[Fold] = []
    for repeat in range(repeats):
        shuffled = generator.permutation(units)
        if strata is not None:
            shuffled = shuffled[rows_by_code(strata[shuffled])]
        fold_of_unit = np.empty(units, dtype=np.min_scalar_type(count))
        for fold in range(count):
            fold_of_unit[shuffled[fold::count]] = fold
        names = [str(len(folds) + fold + 1) for fold in range(count)]
        folds += _each_in_turn(fold_of_unit if unit is None else fold_of_unit[unit], names, repeat)
    return folds


def column_folds(column: Factor) -> list[Fold]:
    """Each level is held out in turn."""
    if len(column.levels) < 2:
        raise DataError("The column that `cross_validation` names holds one value, so no rows are left to train on.")
    return _each_in_turn(column.codes, column.levels)


def _each_in_turn(codes: Indices, names: list[str], repeat: int = 0) -> list[Fold]:
    held_out = np.split(rows_by_code(codes), np.cumsum(np.bincount(codes))[:-1])
    return [Fold(name, held_out[code], partial(_other_than, codes, code), repeat) for code, name in enumerate(names)]


def forward_folds(time: np.ndarray, count: int) -> list[Fold]:
    """Score each of the last `count` blocks of time on all that came before it. Rows of one time stay together."""
    times, time_index = np.unique(time, return_inverse=True)
    _refuse_too_few(len(times), count + 1, count, "distinct times")
    size = len(times) // (count + 1)
    first_scored = len(times) - count * size
    block = (time_index - first_scored) // size  # negative for the times that only train
    return [
        Fold(str(fold + 1), np.flatnonzero(block == fold), partial(_before, block, fold), is_forward=True)
        for fold in range(count)
    ]


def pieces(folds: list[Fold], blocks_of: Callable[[int], list[slice]]) -> list[tuple[int, slice]]:
    """Each fold's number with a block of the rows that it holds out.

    They are in the order of the rows, so that a pass through all folds reads each part of the memory once.
    """
    found = [(number, at) for number, fold in enumerate(folds) for at in blocks_of(len(fold.test))]
    return sorted(found, key=lambda piece: folds[piece[0]].test[piece[1].start])


def _other_than(codes: Indices, code: int) -> Indices:
    return np.flatnonzero(codes != code)


def _before(block: Indices, fold: int) -> Indices:
    return np.flatnonzero(block < fold)


def _rarest_class(classes: Indices, unit: Indices | None, units: int) -> Indices:
    """A cluster counts as the rarest class in it, which spreads that class over the folds."""
    commonest_first = np.argsort(-np.bincount(classes), kind="stable")
    rarity = np.argsort(commonest_first).astype(np.min_scalar_type(len(commonest_first)))[classes]
    if unit is None:
        return rarity
    strata = np.zeros(units, dtype=rarity.dtype)
    np.maximum.at(strata, unit, rarity)
    return strata


def _refuse_too_few(found: int, needed: int, folds: int, noun: str) -> None:
    if found < needed:
        raise DataError(
            f"Cross-validation in {folds} folds needs at least {needed} {noun}, and the data has {found}. "
            "Lower `folds`, or set `cross_validation: false`."
        )
