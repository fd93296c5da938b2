"""One way to cut the rows into slices, with what is known of each slice before anything is measured."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from evalflow.core.columns import FOLD
from evalflow.data.labels import canonical
from evalflow.engine.terms import Array
from evalflow.result.records import Slice
from evalflow.spec.sections import SliceColumn, SlicingSpec

WHOLE = SlicingSpec(columns=[])
FOLDS = SlicingSpec(columns=[SliceColumn(column=FOLD)])

_SliceKey = frozenset[tuple[str, str | None]]


@dataclass(frozen=True, eq=False)
class Slicing:
    """Arrays have a count for each slice."""

    spec: SlicingSpec
    slices: list[Slice]
    rows: Array  # that have a target and every prediction
    dropped: Array  # that lack either
    no_target: Array
    no_prediction: Array
    code: pl.Expr = field(default_factory=lambda: pl.lit(0))  # each row's position in `slices`
    times: dict[str, Array] = field(default_factory=dict)  # by column of times: each slice's first and last one
    copies: int = 1  # how often each row appears: the repeats of a cross-validation
    unit: str = "row"  # what messages call a row
    caution: float = 1.0  # the factor on a gate's error rates; under 1 for a slice that its own rows got picked

    @classmethod
    def of_complete_rows(cls, spec: SlicingSpec, slices: list[Slice], rows: Sequence[int]) -> "Slicing":
        none = np.zeros(len(slices), dtype=np.int64)
        return cls(spec, slices, np.array(rows), dropped=none, no_target=none, no_prediction=none)

    def regardless_of_target(self) -> "Slicing":
        """The same slices, of all rows that have their predictions."""
        rows = self.rows + self.dropped - self.no_prediction
        return replace(self, rows=rows, dropped=self.no_prediction, no_target=np.zeros_like(rows))


def find_slice(wanted: Slice, slices: Sequence[Slice]) -> int | None:
    (position,) = find_slices([wanted], slices).tolist()
    return None if position < 0 else int(position)


def find_slices(wanted: Sequence[Slice], slices: Sequence[Slice]) -> Array:
    """The position of each wanted slice, or else of the only other spelling of it: `TRUE` for `true`, `1.0` for `1`.

    −1 stands for one that is absent.
    """

    def spelled(slice: _SliceKey) -> _SliceKey:
        return frozenset((column, value and canonical(value)) for column, value in slice)

    exact: dict[_SliceKey, int] = {}
    for index, each in enumerate(slices):
        exact.setdefault(frozenset(each.items()), index)
    keys = [frozenset(each.items()) for each in wanted]
    alike: dict[_SliceKey, int] = {}
    if any(key not in exact for key in keys):
        for key, index in exact.items():
            spelling = spelled(key)
            alike[spelling] = -1 if spelling in alike else index
    return np.array([exact[key] if key in exact else alike.get(spelled(key), -1) for key in keys], dtype=np.intp)
