"""A multilevel fit as least squares, on rows that would be independent if the model were right."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from evalflow.fitting import blocks
from evalflow.fitting.arrowhead import Arrowhead
from evalflow.fitting.regressors import ClusteredRows, Multiplier, Regressors
from evalflow.fitting.sample import Floats, Indices


def totals_by_group(fixed: Regressors, group: Indices, loadings: Floats) -> Floats:
    """Σ loading × row, as groups × random effects × columns."""
    rows = fixed.in_clusters(slice(None), group)
    return np.stack([rows.totals(loading) for loading in loadings], axis=1)


def cross_products(group: Indices, left: Floats, right: Floats) -> Floats:
    """Σ left × rightᵀ over the rows of each group, stacked. Each is columns × rows."""
    return np.moveaxis(np.array([[np.bincount(group, one * other) for other in right] for one in left]), -1, 0)


@dataclass(frozen=True)
class Whitened:
    """Each row of the design matrix, less its loadings times what its group shares. It is dense, so it is not formed.

    A group's covariance is I + AAᵀ. Its inverse root is I − A f(AᵀA) Aᵀ, with f(λ) = 1 / (1 + λ + √(1 + λ)).
    """

    fixed: Regressors
    group: Indices
    loadings: Floats  # Aᵀ: random effects × rows
    shrink: Floats  # f(AᵀA), by group
    shared: Floats  # f(AᵀA) Aᵀ × the fixed rows, by group

    @classmethod
    def of(cls, fixed: Regressors, group: Indices, loadings: Floats) -> "Whitened":
        values, vectors = np.linalg.eigh(cross_products(group, loadings, loadings))
        shrink = (vectors / (1 + values + np.sqrt(1 + values))[:, None, :]) @ vectors.mT
        return cls(fixed, group, loadings, shrink, shrink @ totals_by_group(fixed, group, loadings))

    @property
    def shape(self) -> tuple[int, int]:
        return self.fixed.shape

    def whiten(self, values: Floats) -> Floats:
        shared = self.shrink @ cross_products(self.group, self.loadings, values[None])
        return np.asarray(values - np.einsum("ji,ij->i", self.loadings, shared[self.group, :, 0]))

    def totals(self, values: Floats) -> Floats:
        return self.fixed.totals(self.whiten(values))  # the inverse root is symmetric

    def gram(self, weights: Floats | None) -> Arrowhead:
        weighted = self.loadings if weights is None else self.loadings * weights
        with_fixed = totals_by_group(self.fixed, self.group, weighted)
        with_itself = cross_products(self.group, weighted, self.loadings) @ self.shared
        half = np.tensordot(self.shared, with_fixed - with_itself / 2, axes=((0, 1), (0, 1)))
        return Arrowhead.within(self.fixed.gram(weights).dense() - half - half.T, levels=0)

    def distances(self, information: Arrowhead) -> Floats:
        inverse = information.inverse
        distances = self.fixed.quadratic(Arrowhead.within(inverse, self.fixed.levels))
        weighted = np.tensordot(self.shared, inverse, axes=1)
        among_shared = weighted @ self.shared.mT
        rows = self.fixed.in_clusters(slice(None), self.group)
        for effect, loading in enumerate(self.loadings):
            with_shared = np.einsum("ij,ji->i", among_shared[self.group, effect], self.loadings)
            distances += loading * (with_shared - 2 * rows.times(weighted[:, effect]))
        return distances

    def multiplier(self, coefficients: Floats) -> Multiplier:
        by_group = [coefficients @ shared.T for shared in self.shared.swapaxes(0, 1)]

        def product(vectors: slice, at: slice) -> Floats:
            values = self.fixed[at].times(coefficients[vectors])
            for shared, loading in zip(by_group, self.loadings, strict=True):
                of_group = shared[vectors].take(self.group[at], axis=1)
                of_group *= loading[at]
                values -= of_group
            return values

        return product

    def in_clusters(self, rows: Indices | slice, cluster: Indices) -> ClusteredRows:
        return _InClusters(self, rows, cluster)


class _InClusters:
    """A cell is the rows of one group in one cluster."""

    def __init__(self, matrix: Whitened, rows: Indices | slice, cluster: Indices) -> None:
        self.fixed = matrix.fixed.in_clusters(rows, cluster)
        self.loadings = matrix.loadings[:, rows]
        self.shared = matrix.shared
        groups = len(self.shared)
        cells, self.cell = np.unique(cluster * groups + matrix.group[rows], return_inverse=True)
        self.cluster_of_cell, self.group_of_cell = np.divmod(cells, groups)

    def totals(self, values: Floats) -> Floats:
        totals = self.fixed.totals(values)
        groups, effects, columns = self.shared.shape
        by_cell = cross_products(self.cell, self.loadings, values[None])
        # A matrix of clusters × each group's effects, of which a cluster meets only its own groups'.
        cluster = np.repeat(self.cluster_of_cell, effects)
        effect = (self.group_of_cell[:, None] * effects + np.arange(effects)).ravel()
        by_cluster = sparse.csr_array((by_cell.ravel(), (cluster, effect)), shape=(len(totals), groups * effects))
        return np.asarray(totals - by_cluster @ self.shared.reshape(-1, columns))

    def times(self, coefficients: Floats) -> Floats:
        by_cell = [
            np.einsum("ijk,ik->ij", self.shared[self.group_of_cell[at]], coefficients[self.cluster_of_cell[at]])
            for at in blocks.slices(len(self.group_of_cell), blocks.BLOCK_CELLS // self.shared[0].size)
        ]
        of_shared = np.einsum("ji,ij->i", self.loadings, np.concatenate(by_cell)[self.cell])
        return np.asarray(self.fixed.times(coefficients) - of_shared)
