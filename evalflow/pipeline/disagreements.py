"""Counts the rows on which a model and the baseline differ. Where they are few, a difference is less sure."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from evalflow.data.slicing import Slicing
from evalflow.engine.roles import Roles
from evalflow.engine.terms import Array, apply
from evalflow.metrics.measurements import Disagreements
from evalflow.pipeline.summariser import Summariser


def disagreement_jobs(
    summariser: Summariser, baseline: str | None, slicings: list[Slicing]
) -> dict[tuple[str | None, Slicing], Callable[[], Disagreements]]:
    if baseline is None or baseline not in summariser.roles:
        return {}
    return {
        (model, slicing): partial(count_disagreements, summariser, slicing, model, baseline)
        for model in summariser.roles
        if model != baseline
        for slicing in slicings
    }


def count_disagreements(summariser: Summariser, slicing: Slicing, model: str | None, baseline: str) -> Disagreements:
    own = summariser.roles[model]
    other = summariser.roles[baseline]
    agreements = {
        columns: summariser.count(slicing, apply(_agrees, own[role], other[role]))
        for columns, role in _comparable(own, other).items()
    }
    return Disagreements(summariser.plain[slicing].rows, agreements)


def _comparable(own: Roles, other: Roles) -> dict[frozenset[str], str]:
    """By their columns, the outputs that both models have, less those that are only made from an earlier one."""
    first_by_columns: dict[frozenset[str], str] = {}
    for role in own.outputs:
        if role in other.terms:
            first_by_columns.setdefault(frozenset(own.terms[role].columns), role)
    return first_by_columns


def _agrees(own: Any, other: Any) -> Array:
    if isinstance(own, pl.Series):
        return _lists_agree(own, other)
    return np.asarray(own == other if own.ndim == 1 else (own == other).all(axis=1))


def _lists_agree(own: pl.Series, other: pl.Series) -> Array:
    """Whole lists are slow to compare, and their last items tell most of them apart."""
    agrees = own.list.last().eq_missing(other.list.last()).to_numpy(writable=True)
    alike = np.flatnonzero(agrees)
    agrees[alike] = own.gather(alike).eq_missing(other.gather(alike)).to_numpy()
    return agrees
