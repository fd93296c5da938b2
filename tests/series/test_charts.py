from datetime import datetime, timedelta

import numpy as np
import pytest
from statsmodels.tsa.stattools import acf

from tests.helpers import evaluate


def chart(evaluation, title):
    (found,) = (each for each in evaluation.figures if each.title == title)
    return found


def test_a_series_is_drawn_as_means_and_never_as_rows():
    y = np.random.default_rng(0).normal(size=90)
    hours = [datetime(2024, 1, 1) + timedelta(hours=hour) for hour in range(90)]
    found = evaluate({"y": y[::-1], "t": hours[::-1]}, task="series", time="t")
    (line,) = chart(found, "The series").traces
    assert line.y == pytest.approx(y.reshape(30, 3).mean(axis=1), abs=1e-4)
    assert list(map(datetime.fromisoformat, line.x)) == hours[1::3]
    band, bars = chart(found, "Autocorrelation").traces
    assert bars.y == pytest.approx(acf(y, nlags=19)[1:], abs=1e-4)
    assert band.high[0] == pytest.approx(1.959964 / np.sqrt(90), abs=1e-4)


def test_charts_do_not_grow_with_rows_or_series():
    def points(series, length):
        y = np.random.default_rng(0).normal(size=series * length)
        rows = {"y": y, "p": y / 2, "s": np.arange(len(y)) % series}
        found = evaluate(rows, task="forecast", series="s", models={"m": "p"}, metrics=["mae"])
        return sum(len(trace.x) for figure in found.figures for trace in getattr(figure, "traces", ()))

    assert 0 < points(600, 250) <= points(30, 250) * 1.1
    assert points(30, 2400) <= points(30, 240) * 1.1


@pytest.mark.parametrize("y", [[1.0], [1.0, 2.0], [5.0] * 20])
@pytest.mark.parametrize("task", ["forecast", "count"])
def test_degenerate_rows_still_give_a_result(task, y):
    found = evaluate({"y": y, "p": y}, task=task, models={"m": "p"})
    assert found.rows == len(y)
    assert all((each.value is None) == bool(each.undefined) for each in found.metrics)
