"""Puts the folds' predictions in the order of the rows, with the repeats of each row side by side."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import polars as pl

from evalflow.core.columns import FOLD
from evalflow.fitting import blocks
from evalflow.fitting.folds import Fold
from evalflow.fitting.sample import Indices


class HeldOut:
    def __init__(self, folds: list[Fold], rows: int, repeats: int) -> None:
        self.folds = folds
        self.rows = rows
        self.repeats = repeats

    def gather(self, by_fold: Iterable[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        """Each fold has some arrays, by name, with an entry for each row that it holds out."""
        gathered: dict[str, np.ndarray] = {}
        for fold, arrays in zip(self.folds, by_fold, strict=True):
            gathered = gathered or {
                name: np.empty((self.repeats * self.rows, *values.shape[1:]), values.dtype)
                for name, values in arrays.items()
            }
            self._place(fold, arrays, gathered)
        return {name: values[self._scored] for name, values in gathered.items()}

    def labels(self, row: pl.Series) -> list[pl.Series]:
        """For each prediction, its entry in this column of all rows, and its fold."""
        if not self.folds:
            return [row]
        if self.repeats > 1 or self.folds[0].is_forward:
            row = row.gather(np.repeat(np.arange(self.rows), self.repeats)[self._scored])
        numbers = np.arange(len(self.folds), dtype=np.uint32)
        by_fold = ({FOLD: np.broadcast_to(numbers[at], len(fold.test))} for at, fold in enumerate(self.folds))
        names = pl.Series(FOLD, [fold.name for fold in self.folds], dtype=pl.Categorical)
        return [row, names.gather(self.gather(by_fold)[FOLD])]

    def _place(self, fold: Fold, arrays: dict[str, np.ndarray], gathered: dict[str, np.ndarray]) -> None:
        def place_block(at: slice) -> None:
            for name, values in arrays.items():
                gathered[name][fold.repeat :: self.repeats][fold.test[at]] = values[at]

        list(blocks.each(place_block, blocks.row_blocks(len(fold.test))))

    @cached_property
    def _scored(self) -> Indices | slice:
        """Going forward in time, the first rows only train."""
        if self.folds[0].is_forward:
            return np.sort(np.concatenate([fold.test for fold in self.folds]))
        return slice(None)
