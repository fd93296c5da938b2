"""Puts the folds' predictions in the order of the rows, with the repeats of each row side by side."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import polars as pl

from evalflow.core.columns import FOLD
from evalflow.fitting import blocks
from evalflow.fitting.folds import Fold, pieces
from evalflow.fitting.sample import Indices

# Given a block of the rows that a fold holds out, some arrays by name, each with an entry for each of these rows.
OfFold = Callable[[slice], dict[str, np.ndarray]]


def known(arrays: dict[str, np.ndarray]) -> OfFold:
    return lambda at: {name: values[at] for name, values in arrays.items()}


class HeldOut:
    def __init__(self, folds: list[Fold], rows: int, repeats: int) -> None:
        self.folds = folds
        self.rows = rows
        self.repeats = repeats

    def gather(self, by_fold: list[OfFold]) -> dict[str, np.ndarray]:
        gathered = {
            name: np.empty((self.repeats * self.rows, *values.shape[1:]), values.dtype)
            for name, values in by_fold[0](slice(1)).items()
        }

        def place(piece: tuple[int, slice]) -> None:
            number, at = piece
            fold = self.folds[number]
            for name, values in by_fold[number](at).items():
                gathered[name][fold.repeat :: self.repeats][fold.test[at]] = values

        blocks.run(place, pieces(self.folds, blocks.row_blocks))
        return {name: values[self._scored] for name, values in gathered.items()}

    def labels(self, row: pl.Series) -> list[pl.Series]:
        """For each prediction, its entry in this column of all rows, and its fold."""
        if not self.folds:
            return [row]
        if self.repeats > 1 or self.folds[0].is_forward:
            row = row.gather(np.repeat(np.arange(self.rows), self.repeats)[self._scored])
        names = pl.Series(FOLD, [fold.name for fold in self.folds], dtype=pl.Categorical)
        numbers = zip(np.arange(len(names), dtype=np.uint32), self.folds, strict=True)
        gathered = self.gather([known({FOLD: np.broadcast_to(number, len(fold.test))}) for number, fold in numbers])
        return [row, names.gather(pl.Series(gathered[FOLD]))]

    @cached_property
    def _scored(self) -> Indices | slice:
        """Going forward in time, the first rows only train."""
        if self.folds[0].is_forward:
            return np.sort(np.concatenate([fold.test for fold in self.folds]))
        return slice(None)
