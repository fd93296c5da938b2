"""One way to cut the rows into slices, with what is known of each slice before anything is measured."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from evalflow.core.columns import FOLD
from evalflow.data.labels import canonical
from evalflow.engine.terms import Array
from evalflow.result.records import Slice
from evalflow.spec.sections import SliceColumn, SlicingSpec

WHOLE = SlicingSpec(columns=[])
FOLDS = SlicingSpec(columns=[SliceColumn(column=FOLD)])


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

    @classmethod
    def of_complete_rows(cls, spec: SlicingSpec, slices: list[Slice], rows: Sequence[int]) -> "Slicing":
        none = np.zeros(len(slices), dtype=np.int64)
        return cls(spec, slices, np.array(rows), dropped=none, no_target=none, no_prediction=none)


def find_slice(wanted: Slice, slices: Sequence[Slice]) -> int | None:
    """The position of that slice, or else of the only other spelling of it: `TRUE` for `true`, `1.0` for `1`."""

    def spelled(slice: Slice) -> Slice:
        return {column: value and canonical(value) for column, value in slice.items()}

    if wanted in slices:
        return slices.index(wanted)
    alike = [index for index, each in enumerate(slices) if spelled(each) == spelled(wanted)]
    return alike[0] if alike and all(slices[index] == slices[alike[0]] for index in alike) else None
