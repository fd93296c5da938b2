"""The robust covariance of a fit's coefficients where its rows come in clusters.

CR1 and CR3 are as in MacKinnon, Nielsen and Webb (2023). The clusters are taken in batches, since a number for each
cluster and term may not fit in memory.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evalflow.fitting import blocks
from evalflow.fitting.arrowhead import Arrowhead
from evalflow.fitting.fits import FitFailure
from evalflow.fitting.regressors import ClusteredRows
from evalflow.fitting.sample import Floats, Indices, rows_by_code
from evalflow.fitting.sandwich import EstimatingEquations, Sandwich, design_df, observed_df

# An error estimated from fewer clusters than this is no estimate: with a cluster's own indicator it is about zero.
FEWEST_CLUSTERS = 3
_SHIFTS_AT_ONCE = 1 << 21  # clusters × terms: 16 MB
_ROWS_AT_ONCE = 1 << 17
_TERMS_AT_ONCE = 16
# As a share of the information's trace. It keeps a direction that only one cluster informs from being singular.
_RIDGE = 1e-12
_SOLVED = 1e-12  # what is left of the equations, as a share of their size


class _Batch(NamedTuple):
    """Whole clusters."""

    rows: Indices
    cluster: Indices  # of each of these rows, from 0


class Clustered:
    """`cluster` numbers the clusters from 0, without gaps."""

    def __init__(self, equations: EstimatingEquations, cluster: Indices) -> None:
        self.equations = equations
        self.cluster = cluster
        self.count = int(cluster.max()) + 1

    @cached_property
    def plain(self) -> Sandwich:
        """CR1, as Stata and R's sandwich have it for linear models."""
        return self._sandwich(jackknife=False)

    @cached_property
    def jackknife(self) -> Sandwich:
        """CR3, which leaves out each cluster in turn."""
        return self._sandwich(jackknife=True)

    def covariance(self, *, jackknife: bool) -> Floats:
        return np.asarray(self._correction(jackknife) * sum(each.T @ each for each in self._shifts(jackknife)))

    def _correction(self, jackknife: bool) -> float:
        if jackknife:
            return (self.count - 1) / self.count
        rows, terms = self.equations.matrix.shape
        return self.count / max(self.count - 1, 1) * (rows - 1) / max(rows - terms, 1)

    def _sandwich(self, *, jackknife: bool) -> Sandwich:
        equations = self.equations
        terms = equations.matrix.shape[1]
        unit = equations.term_errors * np.abs(equations.residual).max()  # so that no power overflows
        products = np.zeros((terms, terms))
        power_sums = np.zeros((2, terms))
        for shifts in self._shifts(jackknife):
            products += shifts.T @ shifts
            squares = np.square(equations.basis.to_terms(shifts) / unit)
            power_sums += [squares.sum(axis=0), np.square(squares).sum(axis=0)]
        return Sandwich(
            covariance=self._correction(jackknife) * products,
            unreliable=self._design_df < FEWEST_CLUSTERS - 1 - 1e-9,  # less a margin for rounding
            design_df=self._design_df,
            df=np.fmin(self._design_df, observed_df(*power_sums)),
        )

    @cached_property
    def _design_df(self) -> Floats:
        equations = self.equations
        rows, terms = equations.matrix.shape
        influence = equations.influence

        def of_terms(some: slice) -> Floats:
            variances = np.square(influence(some, slice(0, rows)))
            variances *= equations.variance
            by_cluster = np.array([np.bincount(self.cluster, each) for each in variances])
            return design_df(by_cluster.sum(axis=1), np.square(by_cluster).sum(axis=1))

        at_once = min(_SHIFTS_AT_ONCE // rows, _TERMS_AT_ONCE)
        return np.concatenate(list(blocks.each(of_terms, blocks.slices(terms, at_once))))

    def _shifts(self, jackknife: bool) -> Iterator[Floats]:
        """How far each cluster moves the coefficients: to the first order, or when it is left out."""
        equations = self.equations
        information = equations.information.with_ridge(_RIDGE) if jackknife else equations.information
        # Zero, but for the fit's tolerance, which the ridge would magnify.
        score = equations.matrix.totals(equations.residual)

        def of_batch(batch: _Batch) -> Floats:
            rows = equations.matrix.in_clusters(batch.rows, batch.cluster)
            totals = rows.totals(equations.residual[batch.rows])
            if jackknife:
                return _solve_without(information, rows, equations.precision[batch.rows], totals - score)
            return information.solve(totals)

        return blocks.each(of_batch, self._batches)

    @cached_property
    def _batches(self) -> list[_Batch]:
        order = rows_by_code(self.cluster)
        starts = np.append(0, np.cumsum(np.bincount(self.cluster)))
        most_clusters = max(_SHIFTS_AT_ONCE // self.equations.matrix.shape[1], 1)
        batches = []
        first = 0
        while first < self.count:
            last = min(int(np.searchsorted(starts, starts[first] + _ROWS_AT_ONCE)), first + most_clusters, self.count)
            rows = order[starts[first] : starts[last]]
            batches.append(_Batch(rows, self.cluster[rows] - first))
            first = last
        return batches


def _solve_without(information: Arrowhead, rows: ClusteredRows, precision: Floats, totals: Floats) -> Floats:
    """Solves (information − the cluster's own) × shift = total for every cluster, by conjugate gradients.

    A direct solve would take the cube of the terms for each cluster. With the whole information as the preconditioner
    a few steps are enough, and none of them needs a cluster's own matrix.
    """
    shifts = np.zeros_like(totals)
    left = totals
    direction = information.solve(left)
    pulled = left  # information × direction
    size = np.einsum("ij,ij->i", left, direction)
    small_enough = _SOLVED**2 * size
    # Exact arithmetic would need at most one step for each term.
    for _ in range(100 + 20 * totals.shape[1]):
        unsolved = size > small_enough
        if not unsolved.any():
            return shifts
        change = pulled - rows.totals(precision * rows.times(direction))
        step = np.where(unsolved, size / np.einsum("ij,ij->i", direction, change), 0)[:, None]
        shifts += step * direction
        left = left - step * change
        preconditioned = information.solve(left)
        last_size, size = size, np.einsum("ij,ij->i", left, preconditioned)
        kept = np.where(unsolved, size / last_size, 0)[:, None]
        direction = preconditioned + kept * direction
        pulled = left + kept * pulled
    raise FitFailure("non_convergence", "non-convergence: there is no fit without one of the clusters")
