"""A time point's rows lie in the stretch of time that holds its middle row."""

import numpy as np
import polars as pl
import pytest

from evalflow.core.columns import TIME
from evalflow.engine.scan import values_in
from evalflow.engine.terms import Term
from evalflow.intervals.timeline import Timeline, stretch_of_time

STRETCHES = 8


@pytest.mark.parametrize("slices", [1, 2])
@pytest.mark.parametrize("step", [1.0, 0.25, 86_400.0])
def test_stretches_follow_the_rows_whatever_the_unit_of_time(step, slices):
    random = np.random.default_rng(0)
    sizes = random.integers(2, 90, size=40)
    point = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    times = (19_000 + np.sort(random.choice(60, len(sizes), replace=False))) * step
    timeline = Timeline.of_sample(TIME, times[point])
    spans = np.tile([times[0], times[-1]], (slices, 1))
    rows = pl.DataFrame({timeline.term.key: times[point], "slice": random.integers(slices, size=len(point))})

    with np.errstate(all="ignore"):  # as in every evaluation
        bucket, _ = stretch_of_time(timeline, spans, Term("slice"), Term("random"), STRETCHES)

    middle_rows = np.cumsum(sizes) - sizes / 2
    expected = np.floor(STRETCHES * middle_rows / sizes.sum())
    assert values_in(rows, bucket).tolist() == expected[point].tolist()
