"""The search for the rows that would settle a strict gate."""

from dataclasses import dataclass

import numpy as np
import pytest

from evalflow.gates.advice import times_the_rows_needed
from evalflow.gates.claims import value_claim

STEP = 2 ** (1 / 64)
VALUES = np.array([0.9, 0.3, 0.01, 1e-4, -0.5, -0.002])  # against a minimum of 0


@dataclass
class WithArm:
    value: np.ndarray
    arm: np.ndarray
    unvarying: bool = False

    def limits(self, _alpha):
        return self.value - self.arm, self.value + self.arm


def search(values, arm_at, asked=True):
    calls = []

    def claim_at(times):
        calls.append(times)
        return value_claim("min", 0.0, WithArm(values, arm_at(times)))

    found = times_the_rows_needed(claim_at(np.ones(len(values))), claim_at, np.full(len(values), asked), 0.05)
    return found, len(calls) - 1


@pytest.mark.parametrize(
    ("arm_at", "needed", "most_calls"),
    [
        (lambda times: times**-0.5, VALUES**-2.0, 2),
        (lambda times: 1 / times, 1 / abs(VALUES), 3),
        (lambda times: times**-0.5 + 1 / times, (2 / (np.sqrt(1 + 4 * abs(VALUES)) - 1)) ** 2, 5),
        (lambda times: np.where(times < 777, 1.0, 0.0), np.full(6, 777), 18),
        (lambda times: np.where(times < 777, np.inf, 0.0), np.full(6, 777), 18),
    ],
    ids=["root", "unseen events", "both", "a jump", "no limit until then"],
)
def test_it_finds_the_first_step_that_is_enough(arm_at, needed, most_calls):
    found, calls = search(VALUES, arm_at)
    assert ((needed <= found) & (found <= needed * STEP)).all()
    assert calls <= most_calls


def test_no_number_of_rows_settles_an_estimate_on_or_next_to_the_bound():
    found, _ = search(np.array([0.0, 1e-7, np.nan, 0.5]), lambda times: times**-0.5)
    assert np.isinf(found).tolist() == [True, True, True, False]


def test_only_the_asked_slices_are_searched():
    found, calls = search(VALUES, lambda times: times**-0.5, asked=False)
    assert np.isinf(found).all()
    assert calls == 0
