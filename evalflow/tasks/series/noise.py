"""The statistics of white noise, for every segment at once. The `series` metrics and their charts share them."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from evalflow.engine.ordered import Ordered, in_order
from evalflow.engine.segments import LaggedProducts, Segments
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, apply
from evalflow.intervals.distributions import two_sided_p
from evalflow.metrics.formulas import EPSILON, SUBTRACTION_ROUNDING, residual

LAGS = 10  # of a portmanteau test, by default
LEVEL = 0.05  # below which its p-value rejects a series
QUARTERS = 4
LAG_WITHOUT_ROWS = "gaps leave a lag with no rows"  # why such a test has no statistic
_CENTRING_ROUNDING = 16 * EPSILON  # a distance from a quarter's median has been through several more operations


class Noise:
    """One model's residuals, or the series itself. Results have one value for each segment."""

    def __init__(self, rows: Ordered, values: Array, targets: Array, horizons: Array | None = None) -> None:
        """A backtest has `horizons`."""
        segments = rows.segments
        values = segments.arrange(values)
        targets = segments.arrange(targets)
        self.segments = segments
        self.values = values
        self.targets = targets
        self.n = segments.lengths
        self._is_unequally_weighted = None if rows.weights is None else segments.span(rows.weights) > 0
        self._mixes_horizons = np.zeros(len(self.n), dtype=bool)
        if horizons is not None:
            repeats_a_time = segments.time_points.segments.lengths < self.n
            self._mixes_horizons = repeats_a_time | (segments.span(segments.arrange(horizons)) > 0)
        self._constant = _are_constant(segments, values, targets)
        # The mean is taken about each segment's first value, so that a large level costs no digits.
        origins = values[segments.starts]
        self.centred = values - segments.spread(origins)
        shift = segments.sum(self.centred) / self.n
        self.centred -= segments.spread(shift)
        self.mean = origins + shift
        self.squares = segments.sum(np.square(self.centred))
        self.pairs = rows.pair_count  # of a lag: n − lag where no row is absent
        self._products = LaggedProducts(segments, self.centred, rows.step_numbers)
        self._ljung_box: dict[int, Array] = {}  # by lags; several metrics and charts read it

    def obstacles(self, fewest: int) -> Iterator[tuple[Array, str]]:
        """Which segments cannot be tested, and why."""
        yield self._mixes_horizons, "mixes horizons or windows; test one, as with `slices: {horizon: 1}`"
        if self._is_unequally_weighted is not None:
            yield self._is_unequally_weighted, "has unequal weights, which tests of order cannot take"
        yield self.n < fewest, f"has fewer than {fewest:,} rows"
        yield self._constant, "is constant"
        yield ~np.isfinite(np.log(self.squares)), "has numbers too large or too small to square"

    def testable(self, fewest: int) -> Array:
        return np.asarray(~np.any([where for where, _ in self.obstacles(fewest)], axis=0))

    def _at_lags(self, lags: range) -> tuple[Array, Array]:
        """By lag and segment: the lagged products as a share of the sum of squares, and their number."""
        shape = len(lags), len(self.n)
        products = np.reshape([self._products.at(lag) for lag in lags], shape)
        pairs = np.reshape([self.pairs(lag) for lag in lags], shape)
        return np.where(pairs > 0, products / self.squares, np.nan), pairs

    def autocorrelations(self, lags: range) -> Array:
        """By lag and segment. Pairs that a gap breaks are made up for as in R's `acf(na.action = na.pass)`."""
        shares, pairs = self._at_lags(lags)
        return np.asarray(np.clip(shares * (self.n / (pairs + _as_column(lags))), -1, 1))

    def acf(self, lag: int) -> Array:
        return np.asarray(self.autocorrelations(range(lag, lag + 1))[0])

    def _squared_scores(self, lags: range) -> Array:
        """acf² / (n − lag); with gaps, each lag counts for the pairs that it has (Stoffer and Toloi, 1992)."""
        shares, pairs = self._at_lags(lags)
        return np.asarray(shares**2 / pairs)

    def ljung_box(self, lags: int) -> Array:
        """Ljung and Box (1978)."""
        if lags not in self._ljung_box:
            self._ljung_box[lags] = self.n * (self.n + 2.0) * self._squared_scores(self._up_to(lags)).sum(axis=0)
        return self._ljung_box[lags]

    def box_pierce(self, lags: int) -> Array:
        """Box and Pierce (1970)."""
        tested = self._up_to(lags)
        return np.asarray(self.n * (self._squared_scores(tested) * (self.n - _as_column(tested))).sum(axis=0))

    def _up_to(self, lags: int) -> range:
        return range(1, lags + 1 if lags < self.n.max() else 0)  # no work where no segment is long enough

    def durbin_watson(self) -> Array:
        changes = np.diff(self.values, prepend=0)
        changes[self.segments.starts] = 0
        return np.asarray(self.segments.sum(np.square(changes)) / self.segments.sum(np.square(self.values)))

    def zero_mean_p(self) -> Array:
        standard_error = np.sqrt(self.squares / self.n / (self.n - 1))
        return two_sided_p(self.mean / standard_error, self.n - 1)

    def constant_mean_p(self) -> Array:
        return self._quarters_differ_p(self.centred)

    def constant_variance_p(self) -> Array:
        return self._quarters_differ_p(abs(self.centred - self._quarters.spread(self._quarters.median(self.centred))))

    def _quarters_differ_p(self, values: Array) -> Array:
        """The p-value of a one-way analysis of variance between each segment's consecutive quarters."""
        from scipy.special import fdtrc

        quarters = self._quarters
        means = quarters.sum(values) / quarters.lengths
        within = self.segments.sum(np.square(values - quarters.spread(means))) / (self.n - QUARTERS)
        apart = means - (self.segments.sum(values) / self.n).take(quarters.series)
        between = np.bincount(quarters.series, quarters.lengths * apart**2) / (QUARTERS - 1)
        all_alike = self.segments.span(values) <= _CENTRING_ROUNDING * np.sqrt(self.squares / self.n)
        return np.where(all_alike, np.nan, fdtrc(QUARTERS - 1, self.n - QUARTERS, between / within))

    @cached_property
    def _quarters(self) -> Segments:
        """Their `series` are the segments that they are part of. A very short one has fewer than four."""
        within = np.ceil(np.outer(self.n, np.arange(QUARTERS)) / QUARTERS).astype(np.intp)
        starts = (self.segments.starts[:, None] + within).ravel()
        has_rows = np.diff(starts, append=len(self.values)) > 0
        return Segments(starts[has_rows], np.flatnonzero(has_rows) // QUARTERS, self.segments.times)


def _are_constant(segments: Segments, values: Array, targets: Array) -> Array:
    """Residuals that differ only by the subtraction's rounding would otherwise be tested as if they were data."""
    spans = segments.span(values)
    largest_of_all = sum(max(each.max(), -each.min()) for each in (targets, values))
    if (spans > SUBTRACTION_ROUNDING * largest_of_all).all():  # as is usual, and quicker to tell
        return np.zeros(len(spans), dtype=bool)
    return np.asarray(spans <= SUBTRACTION_ROUNDING * segments.largest(abs(targets) + abs(values)))


def _as_column(lags: range) -> Array:
    return np.array(lags)[:, None]


def untestable(noise: Noise, whose: str, fewest: int) -> list[tuple[Array, str]]:
    """The segments that leave their slice undefined, with a sentence about `whose` fault that is."""
    return [(where, f"{whose} {fault}") for where, fault in noise.obstacles(fewest)]


def noise_of(data: Summary) -> Term:
    """A batch's `Noise`, for the segments of `in_order`."""
    return apply(Noise, in_order(data), residual(data), data.target, data.roles.terms.get("horizon"))
