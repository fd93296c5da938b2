"""Gates read measurements alone, so these need no rows."""

from datetime import date

import numpy as np
import pytest

from evalflow.data.slicing import Slicing
from evalflow.gates.gate import Gate
from evalflow.gates.judging import judge_gates
from evalflow.gates.occasion import Occasion
from evalflow.intervals.estimates import Stated
from evalflow.metrics.measurements import Measurements
from evalflow.plugins.registry import Registry
from evalflow.spec.sections import GateSpec, SlicingSpec

MAE = Registry().resolve("mae", "regression")
WHOLE = Slicing.of_complete_rows(SlicingSpec(columns=[]), [{}], [3000])
REGIONS = Slicing.of_complete_rows(SlicingSpec(columns=["region"]), [{"region": name} for name in "abc"], [1000] * 3)


def stated(values, arm):
    """95% intervals that reach `arm` either way."""
    values = np.array(values, dtype=float)
    undefined = ["no rows" if np.isnan(value) else None for value in values]
    return Stated(values, undefined, values - arm, values + arm, alpha=0.05)


def statuses(estimates, **gate):
    by_key = {(model, MAE, REGIONS): estimate for model, estimate in estimates.items()}
    measured = Measurements(WHOLE, baseline="old" if "old" in estimates else None, estimates=by_key)
    judged = Gate("errors", GateSpec(metric="mae", **gate), MAE, ["new"], [REGIONS])
    verdicts = judge_gates([judged], measured, Occasion(date(2030, 1, 1))).verdicts
    return [verdict.status for verdict in verdicts]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("strict", ["failed", "failed", "failed"]),
        ("point", ["passed", "failed", "failed"]),
        # Bonferroni over three checks lengthens the arm by 2.394 / 1.960, so 11.1 is no breach and 11.3 is.
        ("lenient", ["passed", "passed", "failed"]),
    ],
)
def test_modes(mode, expected):
    assert statuses({"new": stated([9.5, 11.1, 11.3], arm=1)}, max=10, mode=mode) == expected


def test_an_undefined_value_fails():
    assert statuses({"new": stated([1, np.nan, 1], arm=0.1)}, max=10) == ["passed", "failed", "passed"]


def test_the_arms_of_unpaired_estimates_add_as_squares():
    estimates = {"old": stated([10, 10, 10], arm=3), "new": stated([5.9, 6.1, 10], arm=4)}
    assert statuses(estimates, max_degradation=1, mode="strict") == ["passed", "failed", "failed"]
