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
    widened_for: str | None = None  # what the data showed: the code of a finding


@dataclass(frozen=True)
class RobustErrors:
    """The robust errors that one fit can have."""

    equations: EstimatingEquations
    terms: list[str]
    floor: Floats  # the covariance if the rows were independent, and varied as the model says
    df: Floats  # of each term in that case

    def hc3(self) -> StandardErrors:
        return self._of_rows(sandwich.by_row(self.equations))

    def clustered(self, cluster: Indices, *, jackknife: bool) -> StandardErrors:
        robust = sandwich.by_cluster(self.equations, cluster, jackknife=jackknife)
        return self._of_clusters(robust, cluster, "clusters", jackknife)

    def widened_by_row(self, cause: str) -> StandardErrors:
        robust = sandwich.by_row(self.equations)
        return self._widened(self._of_rows(robust), robust, cause)

    def widened_by_cluster(self, cluster: Indices, cause: str, noun: str = "clusters") -> StandardErrors:
        robust = sandwich.by_cluster(self.equations, cluster, jackknife=True)
        return self._widened(self._of_clusters(robust, cluster, noun, jackknife=True), robust, cause)

    def for_weights(self) -> StandardErrors:
        """HC3, widened if a term rests on few rows."""
        robust = sandwich.by_row(self.equations)
        plain = self._of_rows(robust)
        rests_on_few = (robust.design_df < _FEW_ROWS) | (robust.df < _FEW_LARGE_RESIDUALS)
        if (rests_on_few & ~robust.unreliable).any():
            return self._widened(plain, robust, "few_rows")
        return plain

    def for_clusters(self, cluster: Indices) -> StandardErrors:
        """CR1, which is right only if the clusters count about equally for each term. Otherwise CR3, widened."""
        plain = self.clustered(cluster, jackknife=False)
        robust = sandwich.by_cluster(self.equations, cluster, jackknife=True)
        has_fewer_df = 1 / robust.design_df - 1 / plain.df > _DF_TOLERANCE
        ratio = self.equations.term_variances(robust.covariance) / self.equations.term_variances(plain.covariance)
        is_too_small = has_fewer_df | (ratio > _VARIANCE_TOLERANCE)
        if not (is_too_small & ~robust.unreliable).any():
            return plain
        return self._widened(self._of_clusters(robust, cluster, "clusters", jackknife=True), robust, "uneven_clusters")

    def for_times(
        self, times: Iterable[np.ndarray], cluster: Indices | None, noun: str = "clusters"
    ) -> StandardErrors | None:
        """None unless rows that are near in time are correlated, beyond what sharing a cluster explains."""
        cuts = (serial.time_blocks(self.equations, time, cluster) for time in times)
        return widest(self._in_blocks(blocks, cluster, noun) for blocks in cuts if blocks is not None)

    def _in_blocks(self, blocks: Indices, cluster: Indices | None, noun: str) -> StandardErrors:
        by_time = self.widened_by_cluster(blocks, "serial_residuals", "blocks of time")
        by_time = replace(by_time, time_blocks=by_time.clusters)
        if cluster is None:
            return by_time
        # Two-way clustering (Cameron, Gelbach and Miller, 2011): rows that share both must not be counted twice.
        by_cluster = self.widened_by_cluster(cluster, "serial_residuals", noun)
        by_both = self.widened_by_cluster(serial.cells(blocks, cluster), "serial_residuals")
        either = _wider_of(by_time, by_cluster)
        two_way = by_time.covariance + by_cluster.covariance - by_both.covariance
        return replace(either, covariance=sandwich.at_least(two_way, either.covariance))

    def _of_rows(self, robust: Sandwich) -> StandardErrors:
        missing = self._missing(robust, "one row alone determines it, so it has no robust error")
        return StandardErrors(robust.covariance, self.df, "robust by row (HC3)", missing)

    def _of_clusters(self, robust: Sandwich, cluster: Indices, noun: str, jackknife: bool) -> StandardErrors:
        count = int(cluster.max()) + 1
        return StandardErrors(
            covariance=robust.covariance,
            df=np.full(len(self.terms), count - 1.0),
            method=f"robust over {count:,} {noun} ({'CR3' if jackknife else 'CR1'})",
            missing=self._missing(robust, f"it rests on fewer than {sandwich.FEWEST_CLUSTERS} {noun}, in effect"),
            clusters=count,
        )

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
    )
