"""What the charts and findings keep of each series: its test of white noise, and its autocorrelations."""

from typing import NamedTuple

import numpy as np

from evalflow.core.columns import ROW, SERIES
from evalflow.data.hashing import mix, to_uniform
from evalflow.engine.ordered import Ordered, in_order, over_series
from evalflow.engine.segments import Segments
from evalflow.engine.series_states import Records
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, apply
from evalflow.intervals.distributions import chi_square_p
from evalflow.metrics.formulas import residual
from evalflow.tasks.series.noise import LAGS, Noise, noise_of

_MOST_LAGS = 40  # bars that one chart can show
_FEWEST_FOR_CHART = 4  # rows of a series; fewer give hardly a lag to draw
_MOST_CHARTED_SERIES = 5_000  # more would move no bar visibly


class EachSeries(NamedTuple):
    """One model's series."""

    series: Array
    first_row: Array
    charted_lengths: Array  # of those that have autocorrelations to draw
    p_values: Array  # of Ljung-Box; NaN where it cannot be had
    autocorrelations: Array  # by lag, for the charted series, or for a sample of very many

    @classmethod
    def of(cls, of_all: Records, of_charted: Records) -> "EachSeries":
        found = of_all.columns()
        lengths = found["length"][found["is charted"]]
        p_values = chi_square_p(found["statistic"], LAGS)
        return cls(found["series"], found["row"], lengths, p_values, of_charted.columns()["acf"].T)


def ask_for_records(data: Summary, series: int, longest: int) -> tuple[Records | None, Records | None]:
    """Of all series, and of those to chart. There are at least so many `series`, of at most `longest` rows."""
    share = _MOST_CHARTED_SERIES / series
    sampled = noise_of(data)
    if share < 1:
        sample = apply(_sample_of_series, in_order(data), Term(SERIES), share)  # the same for every model
        sampled = apply(_noise_of_sample, sample, residual(data), data.target)
    return (
        over_series(data, _ljung_box_of_each, noise_of(data), Term(SERIES), Term(ROW)),
        over_series(data, _autocorrelations_of_each, sampled, Term(SERIES), lags_for(longest)),
    )


def _sample_of_series(rows: Ordered, series: Array, share: float) -> Ordered | None:
    are_chosen = to_uniform(_hash_of_each(rows.segments, series)) < share
    return rows.among(are_chosen) if are_chosen.any() else None


def _noise_of_sample(sample: Ordered | None, values: Array, targets: Array) -> Noise | None:
    return None if sample is None else Noise(sample, values, targets)


def _hash_of_each(segments: Segments, series: Array) -> Array:
    return mix(segments.first(series).view(np.uint64))


def _ljung_box_of_each(noise: Noise, series: Array, rows: Array) -> Records:
    columns = {
        "series": noise.segments.first(series),
        "row": noise.segments.first(rows),
        "length": noise.n,
        "is charted": noise.testable(_FEWEST_FOR_CHART),
        "statistic": np.where(noise.testable(LAGS + 1), noise.ljung_box(LAGS), np.nan),
    }
    return Records([columns])


def _autocorrelations_of_each(noise: Noise | None, series: Array, lags: int) -> Records:
    """If the sample is still too large, the lowest hashes are kept."""
    if noise is None:
        return Records([{"hash": np.empty(0, np.uint64), "acf": np.empty((0, lags))}], _MOST_CHARTED_SERIES)
    table = np.full((len(noise.n), lags), np.nan)
    reached = min(lags, noise.n.max() - 1)
    table[:, :reached] = noise.autocorrelations(range(1, reached + 1)).T
    columns = {"hash": _hash_of_each(noise.segments, series), "acf": table}
    is_charted = noise.testable(_FEWEST_FOR_CHART)
    return Records([{name: values[is_charted] for name, values in columns.items()}], _MOST_CHARTED_SERIES)


def lags_for(length: int) -> int:
    return min(int(10 * np.log10(length)), length - 1, _MOST_LAGS)  # as R chooses
