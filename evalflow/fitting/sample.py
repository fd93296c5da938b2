"""The rows that one model is fitted to, or predicts, as NumPy arrays."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Factor:
    """A categorical column: each row's position among the sorted levels."""

    codes: Indices
    levels: list[str]

    @classmethod
    def of(cls, column: pl.Series) -> "Factor":
        """Levels that are all numbers sort as numbers, so that a CSV file and a Parquet file agree."""
        distinct = column.unique()
        names = distinct.cast(pl.String)
        if distinct.dtype.is_float():
            names = names.str.strip_suffix(".0")
        table = pl.DataFrame({"value": distinct, "name": names, "number": names.cast(pl.Float64, strict=False)})
        table = table.sort("name" if table["number"].has_nulls() else ["number", "name"])
        return cls(_positions(column, table["value"]), table["name"].to_list())

    def __getitem__(self, rows: Indices) -> "Factor":
        return Factor(self.codes[rows], self.levels)

    def present(self) -> list[str]:
        """The levels that these rows hold."""
        return [self.levels[code] for code in np.flatnonzero(np.bincount(self.codes))]

    def positions_in(self, levels: list[str]) -> Indices:
        """Each row's position among other levels, or -1 where its level is not one of them."""
        if levels == self.levels:
            return self.codes
        position = {level: index for index, level in enumerate(levels)}
        return np.array([position.get(level, -1) for level in self.levels], dtype=np.intp)[self.codes]

    def dense(self) -> Indices:
        """Codes without gaps."""
        return self.positions_in(self.present())


def _positions(column: pl.Series, values: pl.Series) -> Indices:
    """Of each cell among the distinct values. Text has quicker ways than a general lookup."""
    if column.dtype == pl.String:
        return column.cast(pl.Enum(values)).to_physical().to_numpy().astype(np.intp)
    if column.dtype == pl.Categorical:
        codes = values.to_physical().to_numpy()
        position = np.empty(codes.max() + 1, dtype=np.intp)
        position[codes] = range(len(codes))
        return position.take(column.to_physical().to_numpy())
    return column.replace_strict(values, pl.int_range(len(values), eager=True), return_dtype=pl.Int64).to_numpy()


def rows_by_code(codes: Indices) -> Indices:
    """The rows, sorted by their code, and in their own order within one."""
    if (narrowest := np.min_scalar_type(codes.max())).itemsize <= 2:
        return np.argsort(codes.astype(narrowest, copy=False), kind="stable")  # by counting
    # Sorting numbers is several times as fast as finding their order.
    return np.sort(codes.astype(np.intp) * len(codes) + np.arange(len(codes))) % len(codes)


# Numbers may stay in their frame, since a design matrix copies them anyway.
Feature = Floats | pl.Series | Factor


@dataclass(frozen=True, kw_only=True)
class Sample:
    features: dict[str, Feature]
    target: Floats  # for classes, the class's index
    weight: Floats | None = None  # sampling weights, all above zero
    cluster: Factor | None = None
    exposure: Floats | None = None
    group: Factor | None = None
    predicts_rate: bool = False  # a prediction is for one unit of the exposure, and not for the row's total
    # The columns along which rows may be correlated, with NaN for no time. They are for errors, which no fold reports.
    times: tuple[np.ndarray, ...] = ()

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: Indices) -> "Sample":
        return Sample(
            features={name: column[rows] for name, column in self.features.items()},
            target=self.target[rows],
            weight=None if self.weight is None else self.weight[rows],
            cluster=None if self.cluster is None else self.cluster[rows],
            exposure=None if self.exposure is None else self.exposure[rows],
            group=None if self.group is None else self.group[rows],
            predicts_rate=self.predicts_rate,
        )

    @property
    def relative_weight(self) -> Floats | None:
        """Weights with a mean of 1, so that their scale changes nothing."""
        return None if self.weight is None else self.weight / self.weight.mean()
