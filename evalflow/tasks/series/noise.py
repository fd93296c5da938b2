"""The statistics of white noise, for every segment at once. The `series` metrics and their charts share them."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from evalflow.engine.ordered import Ordered, in_order
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array
from evalflow.metrics.formulas import EPSILON, residual

LAGS = 10  # of a portmanteau test, by default
LEVEL = 0.05  # below which its p-value rejects a series
QUARTERS = 4
_SUBTRACTION_ROUNDING = 4 * EPSILON  # relative; a few last bits of the target and the prediction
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
        self._weights = rows.weights
        self._mixes_horizons = np.zeros(len(self.n), dtype=bool)
        if horizons is not None:
            repeats_a_time = segments.time_points.segments.lengths < self.n
            self._mixes_horizons = repeats_a_time | (segments.span(segments.arrange(horizons)) > 0)
        # Residuals that differ only by the subtraction's rounding would otherwise be tested as if they were data.
        self._constant = segments.span(values) <= _SUBTRACTION_ROUNDING * segments.largest(abs(targets) + abs(values))
        # The mean is taken about each segment's first value, so that a large level costs no digits.
        origins = values[segments.starts]
        offsets = values - segments.spread(origins)
        shift = segments.sum(offsets) / self.n
        self.mean = origins + shift
        self.centred = offsets - segments.spread(shift)
        self.squares = segments.sum(np.square(self.centred))
        self._pairs = rows.pairs
        self._products: dict[int, tuple[Array, Array]] = {}

    def obstacles(self, fewest: int) -> Iterator[tuple[Array, str]]:
        """Which segments cannot be tested, and why."""
        yield self._mixes_horizons, "mixes horizons or windows; test one, as with `slices: {horizon: 1}`"
        if self._weights is not None:
            yield self.segments.span(self._weights) > 0, "has unequal weights, which tests of order cannot take"
        yield self.n < fewest, f"has fewer than {fewest:,} rows"
        yield self._constant, "is constant"
        yield ~np.isfinite(np.log(self.squares)), "has numbers too large or too small to square"

    def testable(self, fewest: int) -> Array:
        return np.asarray(~np.any([where for where, _ in self.obstacles(fewest)], axis=0))

    def _lagged_products(self, lag: int) -> tuple[Array, Array]:
        """Their sum as a share of the sum of squares, and their number: n − lag where no row is absent."""
        if lag not in self._products:
            pairs = self._pairs(lag)
            products = self.segments.sum(self.centred * pairs.lagged(self.centred))
            has_no_gaps = isinstance(pairs.earlier, int)
            count = np.maximum(self.n - lag, 0) if has_no_gaps else self.segments.sum(pairs.exist.astype(np.intp))
            self._products[lag] = np.where(count > 0, products / self.squares, np.nan), count
        return self._products[lag]

    def pairs(self, lag: int) -> Array:
        return self._lagged_products(lag)[1]

    def acf(self, lag: int) -> Array:
        """Pairs that a gap breaks are made up for as in R's `acf(na.action = na.pass)`."""
        share, pairs = self._lagged_products(lag)
        return np.asarray(np.clip(share * (self.n / (pairs + lag)), -1, 1))

    def _squared_scores(self, lag: int) -> Array:
        """acf² / (n − lag); with gaps, each lag counts for the pairs that it has (Stoffer and Toloi, 1992)."""
        share, pairs = self._lagged_products(lag)
        return np.asarray(share**2 / pairs)

    def ljung_box(self, lags: int) -> Array:
        """Ljung and Box (1978)."""
        return np.asarray(self.n * (self.n + 2.0) * sum(self._squared_scores(k) for k in self._up_to(lags)))

    def box_pierce(self, lags: int) -> Array:
        """Box and Pierce (1970)."""
        return np.asarray(self.n * sum(self._squared_scores(k) * (self.n - k) for k in self._up_to(lags)))

    def _up_to(self, lags: int) -> range:
        return range(1, lags + 1 if lags < self.n.max() else 0)  # no work where no segment is long enough

    def quarters_differ_p(self, values: Array) -> Array:
        """The p-value of a one-way analysis of variance between each segment's consecutive quarters."""
        from scipy.special import fdtrc

        quarter = self._quarter
        cells = len(self.n) * QUARTERS
        counts = np.bincount(quarter, minlength=cells)
        means = np.bincount(quarter, values, cells) / counts
        within = self.segments.sum(np.square(values - means.take(quarter))) / (self.n - QUARTERS)
        apart = means - np.repeat(self.segments.sum(values) / self.n, QUARTERS)
        between = (counts * apart**2).reshape(-1, QUARTERS).sum(axis=1) / (QUARTERS - 1)
        all_alike = self.segments.span(values) <= _CENTRING_ROUNDING * np.sqrt(self.squares / self.n)
        return np.where(all_alike, np.nan, fdtrc(QUARTERS - 1, self.n - QUARTERS, between / within))

    def from_quarter_medians(self) -> Array:
        """Each row's distance from the median of its quarter."""
        frame = pl.DataFrame({"quarter": self._quarter, "value": self.centred}).set_sorted("quarter")
        medians = frame.group_by("quarter", maintain_order=True).agg(pl.median("value"), pl.len())
        return np.asarray(abs(self.centred - np.repeat(medians["value"].to_numpy(), medians["len"].to_numpy())))

    @cached_property
    def _quarter(self) -> Array:
        first = self.segments.spread(np.arange(len(self.n)) * QUARTERS)
        return np.asarray(first + self.segments.positions * QUARTERS // self.segments.spread(self.n))


def noise_of(data: Summary) -> tuple[Ordered, Noise]:
    terms = [residual(data), data.target]
    if "horizon" in data.roles.terms:
        terms.append(data.roles["horizon"])
    rows = in_order(data, *terms)
    return rows, rows.segments.once(terms[0].key, lambda: Noise(rows, *data.values(*terms)))
