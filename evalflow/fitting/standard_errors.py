"""Chooses the errors of a regression's coefficients.

The textbook's errors serve unless the data show that they are too small. Widened errors then take their place: the
jackknife's, never below those of independent rows of one dispersion, on each term's effective degrees of freedom.
benchmarks/uncertainty/coefficients.py simulates how often a true 0 then passes.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import compress

import numpy as np

from evalflow.fitting import sandwich, serial
from evalflow.fitting.clustered import FEWEST_CLUSTERS, Clustered
from evalflow.fitting.fits import PRECAUTION
from evalflow.fitting.sample import Floats, Indices
from evalflow.fitting.sandwich import EstimatingEquations, Sandwich

# Each of these lets a test at 5% reject about 5.5% of the time: an error in 1 / df, and a variance that is too small.
_DF_TOLERANCE = 0.01
_VARIANCE_TOLERANCE = 1.05
# HC3's own excess makes up for the noise in it, until a term rests on about this few rows, or large residuals.
_FEW_ROWS = 30
_FEW_LARGE_RESIDUALS = 10


@dataclass(frozen=True)
class StandardErrors:
    covariance: Floats  # on the basis
    df: Floats  # for each term
    method: str  # completes "Its standard errors are"
    missing: dict[str, str] = field(default_factory=dict)  # the terms that have no error, and why
    clusters: int = 0  # or blocks of time, whichever are fewer; 0 for independent rows
    time_blocks: int = 0
    widened_for: str | None = None  # what the data showed: the code of a finding, or PRECAUTION


@dataclass(frozen=True)
class RobustErrors:
    """The robust errors that one fit can have."""

    equations: EstimatingEquations
    terms: list[str]
    floor: Floats  # the covariance if the rows were independent, and varied as the model says
    df: Floats  # of each term in that case

    def hc3(self) -> StandardErrors:
        return self._of_rows(sandwich.by_row(self.equations))

    def clustered(self, clusters: Clustered, *, jackknife: bool, noun: str = "clusters") -> StandardErrors:
        robust = clusters.jackknife if jackknife else clusters.plain
        return StandardErrors(
            covariance=robust.covariance,
            df=np.full(len(self.terms), clusters.count - 1.0),
            method=f"robust over {clusters.count:,} {noun} ({'CR3' if jackknife else 'CR1'})",
            missing=self._missing(robust, f"it rests on fewer than {FEWEST_CLUSTERS} {noun}, in effect"),
            clusters=clusters.count,
        )

    def widened_by_row(self, cause: str) -> StandardErrors:
        robust = sandwich.by_row(self.equations)
        return self._widened(self._of_rows(robust), robust, cause)

    def widened_by_cluster(self, clusters: Clustered, cause: str, noun: str = "clusters") -> StandardErrors:
        return self._widened(self.clustered(clusters, jackknife=True, noun=noun), clusters.jackknife, cause)

    def for_weights(self) -> StandardErrors:
        """HC3, widened if a term rests on few rows."""
        robust = sandwich.by_row(self.equations)
        plain = self._of_rows(robust)
        rests_on_few = (robust.design_df < _FEW_ROWS) | (robust.df < _FEW_LARGE_RESIDUALS)
        if (rests_on_few & ~robust.unreliable).any():
            return self._widened(plain, robust, "few_rows")
        return plain

    def for_clusters(self, clusters: Clustered) -> StandardErrors:
        """CR1, which is right only if the clusters count about equally for each term. Otherwise CR3, widened."""
        plain = self.clustered(clusters, jackknife=False)
        robust = clusters.jackknife
        has_fewer_df = 1 / robust.design_df - 1 / plain.df > _DF_TOLERANCE
        term_variances = self.equations.basis.term_variances
        ratio = term_variances(robust.covariance) / term_variances(plain.covariance)
        is_too_small = has_fewer_df | (ratio > _VARIANCE_TOLERANCE)
        if not (is_too_small & ~robust.unreliable).any():
            return plain
        return self.widened_by_cluster(clusters, "uneven_clusters")

    def for_times(
        self, times: Iterable[np.ndarray], clusters: Clustered | None, noun: str = "clusters"
    ) -> StandardErrors | None:
        """None unless rows that are near in time are correlated, beyond what sharing a cluster explains."""
        cuts = (serial.time_blocks(self.equations, time, clusters.cluster if clusters else None) for time in times)
        return widest(self._in_blocks(blocks, clusters, noun) for blocks in cuts if blocks is not None)

    def _in_blocks(self, blocks: Indices, clusters: Clustered | None, noun: str) -> StandardErrors:
        by_time = self.widened_by_cluster(Clustered(self.equations, blocks), "serial_residuals", "blocks of time")
        by_time = replace(by_time, time_blocks=by_time.clusters)
        if clusters is None:
            return by_time
        # Two-way clustering (Cameron, Gelbach and Miller, 2011): rows that share both must not be counted twice.
        by_cluster = self.widened_by_cluster(clusters, "serial_residuals", noun)
        cells = Clustered(self.equations, serial.cells(blocks, clusters.cluster))
        by_both = self.widened_by_cluster(cells, "serial_residuals")
        either = _wider_of(by_time, by_cluster)
        two_way = by_time.covariance + by_cluster.covariance - by_both.covariance
        return replace(either, covariance=sandwich.at_least(two_way, either.covariance))

    def _of_rows(self, robust: Sandwich) -> StandardErrors:
        missing = self._missing(robust, "one row alone determines it, so it has no robust error")
        return StandardErrors(robust.covariance, self.df, "robust by row (HC3)", missing)

    def _missing(self, robust: Sandwich, why: str) -> dict[str, str]:
        return dict.fromkeys(compress(self.terms, robust.unreliable), why)

    def _widened(self, plain: StandardErrors, robust: Sandwich, cause: str) -> StandardErrors:
        return replace(
            plain,
            covariance=sandwich.at_least(robust.covariance, self.floor),
            df=np.maximum(np.minimum(robust.df, self.df), 1),
            widened_for=cause,
        )


def widest(widened: Iterable[StandardErrors | None]) -> StandardErrors | None:
    """Errors that allow for every failure that was found, if any was."""
    found = [errors for errors in widened if errors]
    return reduce(_wider_of, found) if found else None


def _wider_of(first: StandardErrors, second: StandardErrors) -> StandardErrors:
    return replace(
        first,
        covariance=sandwich.at_least(first.covariance, second.covariance),
        df=np.minimum(first.df, second.df),
        method=f"{first.method} and {second.method.removeprefix('robust ')}",
        missing=first.missing | second.missing,
        clusters=min(first.clusters, second.clusters) or max(first.clusters, second.clusters),
        widened_for=second.widened_for if first.widened_for == PRECAUTION else first.widened_for,
    )
