"""Means and covariances from one pass over batches of rows."""

from dataclasses import dataclass

import numpy as np

from evalflow.fitting.sample import Floats


@dataclass(frozen=True)
class Moments:
    """Products are taken about the mean, so that large means cost no precision."""

    rows: int
    mean: Floats
    products: Floats

    @classmethod
    def of(cls, batch: Floats) -> "Moments":
        mean = batch.mean(axis=0)
        centred = batch - mean
        return cls(len(batch), mean, centred.T @ centred)

    def __add__(self, other: "Moments") -> "Moments":
        """Chan, Golub and LeVeque's (1979) pairwise update."""
        rows = self.rows + other.rows
        shift = other.mean - self.mean
        between = np.outer(shift, shift) * (self.rows * other.rows / rows)
        return Moments(rows, self.mean + shift * (other.rows / rows), self.products + other.products + between)

    def select(self, columns: list[int]) -> "Moments":
        return Moments(self.rows, self.mean[columns], self.products[np.ix_(columns, columns)])

    @property
    def covariance(self) -> Floats:
        """The maximum likelihood estimate, which divides by n."""
        return self.products / self.rows

    @property
    def spread(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    @property
    def correlation(self) -> Floats:
        return self.covariance / np.outer(self.spread, self.spread)
