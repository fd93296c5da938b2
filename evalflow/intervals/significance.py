"""P-values that can allow for how many of them are read together."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evalflow.engine.terms import Array


@dataclass(frozen=True)
class Significance:
    """One test. Either its p-value comes from a known distribution, or it ranks a score among those of periods."""

    p: float
    score: float = np.inf
    of_periods: Array | None = None  # the scores when nothing was wrong; NaN for a period that has none
    subject: Hashable = None  # tests of one subject, such as one day, are ranked among the same periods

    @classmethod
    def ranked(cls, score: float, of_periods: Array, subject: Hashable) -> Self:
        """If the subject is just one more period, each rank is as likely as any other."""
        known = of_periods[~np.isnan(of_periods)]
        p = (1 + int(np.count_nonzero(known >= score))) / (1 + len(known))
        return cls(p, score, of_periods, subject)

    @property
    def periods(self) -> int | None:
        return None if self.of_periods is None else int(np.count_nonzero(~np.isnan(self.of_periods)))


def allowing_for_their_number(tests: Sequence[Significance]) -> list[Significance]:
    """The chance that any of these p-values is below a level is at most that level; for ranks, within each subject.

    A ranked score is ranked again, among each period's largest (Westfall and Young's maxT), which needs no more
    periods than one test does. The others are multiplied by the number of tests (Bonferroni).
    """
    by_subject = defaultdict[Hashable, list[Array]](list)
    for test in tests:
        if test.of_periods is not None:
            by_subject[test.subject].append(test.of_periods)
    largest = {subject: _largest_of_each_period(scores) for subject, scores in by_subject.items()}
    return [
        replace(test, p=min(test.p * len(tests), 1.0))
        if test.of_periods is None
        else Significance.ranked(test.score, largest[test.subject], test.subject)
        for test in tests
    ]


def of_any(tests: Sequence[Significance]) -> Significance:
    """The one test of whether any of these finds something."""
    return min(allowing_for_their_number(tests), key=lambda test: (test.p, -test.score))


def _largest_of_each_period(by_test: list[Array]) -> Array:
    """A period that lacks a test borrows another's score, or it would have had fewer chances than the subject."""
    scores = np.array(by_test)
    is_known = ~np.isnan(scores)
    has_any = is_known.any(axis=0)
    for of_test, known in zip(scores, is_known, strict=True):
        lacking = has_any & ~known
        of_test[lacking] = np.resize(of_test[known], np.count_nonzero(lacking))
    return np.asarray(scores.max(axis=0))
