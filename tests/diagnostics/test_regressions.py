import numpy as np
import pytest
from scipy import stats

from evalflow.reports import render_html
from evalflow.reports.result import Result
from tests.diagnostics.reading import trace
from tests.helpers import evaluate, findings

OWN = {"no_better_than_the_mean", "outliers_drive_rmse"}
NOISE = np.random.default_rng(3).normal(size=(2, 30_000))


def regression(y, p, **columns):
    return evaluate({"y": y, "p": p, **columns}, task="regression", models={"m": "p"}, metrics=["rows"])


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e8, 1), (-50, 1), (0, 1e-9)])
def test_charts_match_the_rows(offset, unit):
    level = np.arange(30_000) % 30 - 15  # ties settle which rows form a group
    p = offset + level / 3 * unit
    residual = (np.exp(NOISE[1] / 2) + level / 40) * unit
    found = regression(p + residual, p)

    groups = np.array_split(np.argsort(p), 30)
    points, line = trace(found, "Predicted against", "m"), trace(found, "Residuals against", "m")
    assert points.x == pytest.approx([p[each].mean() for each in groups], rel=0, abs=0.04 * unit)
    assert points.y == pytest.approx([(p + residual)[each].mean() for each in groups], rel=0, abs=0.04 * unit)
    assert line.high == pytest.approx(
        [residual[each].mean() + residual[each].std() for each in groups], abs=1e-4 * unit
    )

    steps = trace(found, "Residual histogram", "m")
    half = (steps.x[1] - steps.x[0]) / 2
    assert steps.y == pytest.approx([np.mean(abs(residual - at) < half) for at in steps.x], abs=0.001)

    quantiles = trace(found, "Q-Q", "m")
    expected = np.quantile(stats.zscore(residual), stats.norm.cdf(quantiles.x))
    assert quantiles.y[2:-2] == pytest.approx(expected[2:-2], abs=0.05)
    assert not OWN & set(findings(found))


@pytest.mark.parametrize(
    ("y", "p", "expected"),
    [
        ([1, 2, 6], [3, 3, 3], {"no_better_than_the_mean"}),
        ([1, 2, 6], [1, 2, 6], set()),
        ([0.1, 0.1, 0.1], [0.1, 0.2, 0.3], set()),
        ([5], [4], set()),
        ([1e100, 2e100, 4e100], [1e100, 2e100, 3e100], set()),
        (
            NOISE[0, :500] * 20,
            NOISE[0, :500] * 20 + NOISE[1, :500] + 60 * (np.arange(500) < 3),
            {"outliers_drive_rmse"},
        ),
    ],
)
def test_findings(y, p, expected):
    found = regression(y, p)
    assert OWN & set(findings(found)) == expected
    result = Result(name="r", status="ungated", evaluations=[found])
    assert render_html(Result.from_json(result.to_json())) == render_html(result)


def test_no_row_is_shown_and_the_size_does_not_follow_the_rows():
    def text(rows):
        y, p = NOISE[0, :rows] + NOISE[1, :rows], NOISE[0, :rows].copy()
        y[0], p[0] = 987.654, 912.345
        return Result(name="r", status="ungated", evaluations=[regression(y, p)]).to_json()

    assert not any(raw in text(rows) for raw in ("987.6", "912.") for rows in (2, 12, 1000))
    assert len(text(30_000)) < 1.2 * len(text(1000))
