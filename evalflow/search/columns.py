"""Which columns `search: all` leaves out for what a sample of them holds."""

import re

import numpy as np
import polars as pl

from evalflow.data.id_columns import may_be_id
from evalflow.data.vocabulary import words_of
from evalflow.engine.terms import Array
from evalflow.search.conditions import FEWEST_SLICE_ROWS

_ERROR_WORDS = re.compile("(in)?correct|right|wrong|err(ors?)?|miss|hit|match(es)?|loss|mis.*|ok")
_SAME_ORDER = 0.9995  # Spearman's correlation; it allows for rounding, and no honest feature comes so near
# So few rows, and so loose a correlation, rule out most columns and spare ranking them.
_GLANCED_AT = 200
_AT_A_GLANCE = 0.9
_STRAY_SHARE = 0.01  # of the rows outside the commonest class, which a copy may get wrong


def why_left_out(name: str, sample: pl.Series, target: Array | None, losses: list[Array]) -> str | None:
    """`target` holds whole numbers if it has classes. All arrays are of the sample's rows."""
    values = sample.drop_nulls()
    distinct = values.n_unique()
    if _is_id_or_text(name, values, distinct):
        return "ids or free text"
    if target is not None and _copies(sample, target):
        return "a copy of the target"
    # A region can be just where a model is always wrong, so there the name has to tell.
    is_named_so = any(map(_ERROR_WORDS.fullmatch, words_of(name)))
    if any(_copies(sample, loss) for loss in losses if loss.dtype.kind == "f" or is_named_so):
        return "a copy of a model's errors"
    return None


def _is_id_or_text(name: str, values: pl.Series, distinct: int) -> bool:
    if distinct <= FEWEST_SLICE_ROWS or values.dtype.is_temporal():
        return False
    if values.dtype.is_numeric() and (values % 1 != 0).any():
        return False
    return may_be_id(name, distinct) or (not values.dtype.is_numeric() and distinct > len(values) / 2)


def _copies(sample: pl.Series, original: Array) -> bool:
    is_numeric = sample.dtype.is_numeric()
    if original.dtype.kind == "f":
        return is_numeric and _in_the_same_order(sample.to_numpy(), original)
    classes = original.astype(np.intp)
    return _gives_away(sample, classes) or (is_numeric and _separates(sample.to_numpy(), classes))


def _in_the_same_order(values: Array, original: Array) -> bool:
    known = np.flatnonzero(~np.isnan(values))
    if len(known) < len(values) / 2:
        return False
    few = known[:: max(len(known) // _GLANCED_AT, 1)]
    return (
        _agreement(values[few], original[few]) > _AT_A_GLANCE
        and _agreement(values[known], original[known]) > _SAME_ORDER
    )


def _agreement(first: Array, second: Array) -> float:
    """Spearman's correlation, without its sign."""
    return float(abs(np.corrcoef(pl.Series(first).rank().to_numpy(), pl.Series(second).rank().to_numpy())[0, 1]))


def _gives_away(sample: pl.Series, classes: Array) -> bool:
    """Whether each common value, and being missing, goes with one class."""
    level = sample.rank("dense").fill_null(0).to_numpy().astype(np.intp)
    level = np.where(np.bincount(level)[level] >= FEWEST_SLICE_ROWS, level, -1)
    cells, counts = np.unique(level * (classes.max() + 1) + classes, return_counts=True)
    _, starts = np.unique(cells // (classes.max() + 1), return_index=True)
    guessed = int(np.maximum.reduceat(counts, starts).sum())
    at_stake = len(classes) - int(np.bincount(classes).max())
    return at_stake >= FEWEST_SLICE_ROWS and len(classes) - guessed <= _STRAY_SHARE * at_stake


def _separates(values: Array, classes: Array) -> bool:
    """As the minutes of delay do for being late: each class has a range of values to itself."""
    known = np.flatnonzero(~np.isnan(values))
    order = known[np.argsort(values[known])]
    changes = np.flatnonzero(np.diff(classes[order]))
    counts = np.bincount(classes[known])
    are_apart = len(changes) == np.count_nonzero(counts) - 1 and (np.diff(values[order])[changes] > 0).all()
    return bool(are_apart and np.count_nonzero(counts >= FEWEST_SLICE_ROWS) > 1)
