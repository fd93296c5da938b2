"""An orthonormal basis for a design matrix, so that no fit or tolerance depends on the features' units.

The intercept and the terms of the absorbed feature span the indicators of its levels, which are orthogonal already. The
other terms are centred within each level (Frisch, Waugh and Lovell's theorem), and then rotated.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evalflow.errors import counted
from evalflow.fitting import blocks
from evalflow.fitting.collinearity import null_space, refuse_constant, refuse_tied
from evalflow.fitting.design import Design
from evalflow.fitting.fits import FitFailure
from evalflow.fitting.regressors import Regressors
from evalflow.fitting.sample import Floats, Sample

# A rotation is exact to the rounding error times the inflation of the variance. Above this, a second one mends it.
_MOST_INFLATION = 100


@dataclass(frozen=True)
class Basis:
    """Its columns have a mean square of 1. Coefficients lie along the last axis of an array."""

    design: Design
    shares: Floats  # each level's share of the weight
    centre: Floats  # each other term's mean
    means: Floats  # other terms × levels: how far the level's mean is from the centre
    rotation: Floats  # the other columns of the basis are rotation @ (terms − centre − means)
    spread: Floats  # every term's standard deviation; 1 for the intercept

    @classmethod
    def of(cls, design: Design, sample: Sample, weight: Floats | None = None) -> tuple["Basis", Regressors]:
        """With the sample's rows on it. Weights have a mean of 1. Fails if the terms are collinear."""
        if len(sample) < len(design.terms):
            raise FitFailure("collinearity", f"too few rows: {len(sample):,} for {counted(len(design.terms), 'term')}")
        rows = design.regressors(sample)
        sizes = rows.sizes(weight)
        shares = sizes / sizes.sum()
        centre = rows.others.mean(axis=1) if weight is None else rows.others @ weight / len(rows)
        means, within = _centre_within_levels(rows, centre, sizes, weight)
        other_spread = np.sqrt(np.diag(within) + np.square(means) @ shares)
        spread = design.in_order(np.append(1, np.sqrt(shares * (1 - shares))[1:]), other_spread)
        refuse_constant(spread, design.in_order(shares, centre), design.terms)

        basis = cls(design, shares, centre, means, np.diag(1 / other_spread), spread)
        basis._refuse_ties(within / np.outer(other_spread, other_spread))
        basis = replace(basis, rotation=_rotate(rows, within))
        if (np.square(basis.rotation * other_spread).sum(axis=0) > _MOST_INFLATION).any():
            left_over, within = _centre_within_levels(rows, np.zeros_like(centre), sizes, weight)
            means = means + np.linalg.solve(basis.rotation, left_over)
            basis = replace(basis, means=means, rotation=_rotate(rows, within) @ basis.rotation)
        return basis, replace(rows, scale=basis.scale)

    @cached_property
    def scale(self) -> Floats:
        return 1 / np.sqrt(self.shares)

    def project(self, sample: Sample) -> Regressors:
        rows = self.design.regressors(sample)

        def project_block(at: slice) -> None:
            block = rows[at]
            block.others[:] = self.rotation @ (block.others - self.centre[:, None] - block.of_own_level(self.means))

        blocks.run(project_block, rows.blocks)
        return replace(rows, scale=self.scale)

    def constant(self, value: Floats | float) -> Floats:
        """The coefficients that give every row this value, or its level's."""
        return np.append(value / self.scale, np.zeros(len(self.rotation)))

    def to_terms(self, coefficients: Floats) -> Floats:
        """Turns coefficients on the basis into coefficients on the terms."""
        levels = len(self.shares)
        slopes = coefficients[..., levels:] @ self.rotation
        of_levels = coefficients[..., :levels] * self.scale
        of_levels -= slopes @ self.means
        of_levels[..., 1:] -= of_levels[..., :1].copy()
        of_levels[..., 0] -= slopes @ self.centre
        return self.design.in_order(of_levels, slopes)

    def term_covariance(self, covariance: Floats) -> Floats:
        return self.to_terms(self.to_terms(covariance).T)

    def term_variances(self, covariance: Floats) -> Floats:
        return np.diagonal(self.term_covariance(covariance)).copy()

    @property
    def log_determinant(self) -> float:
        """Of the map that `to_terms` applies."""
        return float(np.log(self.scale).sum() + np.log(np.diag(self.rotation)).sum())

    @property
    def inflation(self) -> Floats:
        """The variance inflation factors: the diagonal of the inverse of the terms' correlation matrix."""
        distances = np.square(self.rotation @ (self.means - self.means[:, :1])).sum(axis=0)
        of_levels = 1 / self.shares + 1 / self.shares[0] + distances
        of_levels[0] = 1
        return self.design.in_order(of_levels, np.square(self.rotation).sum(axis=0)) * np.square(self.spread)

    @cached_property
    def term_by_term(self) -> Floats:
        """For each term, the coefficients of the column that is what the terms before it leave of it."""
        size = len(self.spread)
        # By Gram and Schmidt's process, from the last term back, on the rows of the map to the terms.
        on_terms = self.to_terms(np.eye(size))
        return np.asarray(np.linalg.qr(on_terms[:, ::-1])[0].T[::-1])

    def _refuse_ties(self, within: Floats) -> None:
        """`within` is on the scale of the rotation."""
        if not self.shares[0]:  # without a row of the first level, the others add up to the intercept
            tied = self.design.in_order(self.shares, np.zeros(len(within)))
            refuse_tied(np.sign(tied)[None], self.design.terms)
        directions = np.pad(null_space(within), ((0, 0), (len(self.shares), 0)))
        if len(directions):
            refuse_tied((self.to_terms(directions) * self.spread)[:, 1:], self.design.terms[1:])


def _centre_within_levels(
    rows: Regressors, centre: Floats, sizes: Floats, weight: Floats | None
) -> tuple[Floats, Floats]:
    """Overwrites the rows. Gives each level's mean about the centre, and the covariance that is left."""

    def sum_by_level(at: slice) -> Floats:
        block = rows[at]
        block.others[:] -= centre[:, None]  # first, so that a large mean costs no precision
        return block.by_level(block.others if weight is None else block.others * weight[at])

    means = blocks.summed(sum_by_level, rows.blocks) / np.where(sizes > 0, sizes, 1)

    def cross_products(at: slice) -> Floats:
        block = rows[at]
        block.others[:] -= block.of_own_level(means)
        weighted = block.others if weight is None else block.others * weight[at]
        return weighted @ block.others.T

    return means, blocks.summed(cross_products, rows.blocks) / len(rows)


def _rotate(rows: Regressors, covariance: Floats) -> Floats:
    """Overwrites the rows with uncorrelated columns of variance 1. Gives the rotation, which is lower triangular."""
    spread = np.sqrt(np.diag(covariance))
    rotation = np.linalg.inv(np.linalg.cholesky(covariance / np.outer(spread, spread))) / spread
    blocks.run(lambda at: np.copyto(rows.others[:, at], np.dot(rotation, rows.others[:, at])), rows.blocks)
    return np.asarray(rotation)
