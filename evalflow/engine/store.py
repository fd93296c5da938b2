"""Runs formulas until they have their reductions.

A formula is first called with placeholders, which shows what it asks for. One pass over the rows then serves all
formulas, and they are called again. A formula that feeds a result back into a term simply takes another pass.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from evalflow.engine.grouping import Grouping
from evalflow.engine.ranking import RankedAnswer, Ranking
from evalflow.engine.reductions import Reduction
from evalflow.engine.scan import PassPlan, Source, scan
from evalflow.engine.step_queries import StepQuery
from evalflow.engine.terms import Term
from evalflow.errors import PluginError

Key = TypeVar("Key")
Outcome = TypeVar("Outcome")

# Newton's method takes a pass for each iteration, and far fewer than this. More means that a formula never ends.
_MOST_PASSES = 100


class PendingError(Exception):
    """A formula cannot go on before the next pass."""


@dataclass
class ReductionStore:
    """The reductions computed so far, and those asked for."""

    source: Source
    waiting: bool = False  # whether the formula now running has been given a placeholder
    _results: dict[Hashable, Any] = field(default_factory=dict)
    _plan: PassPlan = field(default_factory=PassPlan)
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, key: Hashable, make: Callable[[], Outcome]) -> Outcome:
        """What several formulas derive from the same reductions. `make` must wait for them."""
        if key not in self._shared:
            self._shared[key] = make()
        shared: Outcome = self._shared[key]
        return shared

    def reduced(self, reduction: Reduction) -> Any:
        """The reduction's state, or None until the next pass."""
        # Each call of a formula makes its reductions anew, so they are told apart by their fields.
        key = (type(reduction), *(_key_of(part) for part in vars(reduction).values()))
        if key not in self._results:
            self._plan.reductions.setdefault(key, reduction)
            self.waiting = True
        return self._results.get(key)

    def ranked(self, score: Term, positive: Term | bool, grouping: Grouping, query: StepQuery) -> RankedAnswer | None:
        """The query's answer, or None until the next pass. Queries of the same score share one sort."""
        ranking_key = score.key, _key_of(positive), _key_of(grouping.weight)
        query_key = f"{type(query).__name__} {query.value.key}"
        answer: RankedAnswer | None = self._results.get((ranking_key, grouping, query_key))
        if answer is None:
            ranking = self._plan.rankings.setdefault(ranking_key, Ranking(score, positive, grouping.weight))
            ranking.queries.setdefault(grouping, {})[query_key] = query
            self.waiting = True
        return answer

    def side_by_side(self, branches: Sequence[Callable[[], Outcome]]) -> list[Outcome]:
        """Within a job: branches that do not depend on each other, and so share their passes."""
        outcomes = []
        any_waits = self.waiting
        for branch in branches:
            self.waiting = False
            with suppress(PendingError):
                outcomes.append(branch())
            any_waits |= self.waiting
        self.waiting = any_waits
        if any_waits:
            raise PendingError
        return outcomes

    def settle(self, jobs: Mapping[Key, Callable[[], Outcome]]) -> dict[Key, Outcome]:
        """Call each job until it has had all that it asks for."""
        outcomes: dict[Key, Outcome] = {}
        for _ in range(_MOST_PASSES):
            unfinished = [key for key in jobs if key not in outcomes]
            for key in unfinished:
                self.waiting = False
                try:
                    with np.errstate(all="ignore"):  # placeholders are NaN, and a slice may be empty
                        outcome = jobs[key]()
                except PendingError:
                    continue
                if not self.waiting:  # or the outcome was made of placeholders
                    outcomes[key] = outcome
            if len(outcomes) == len(jobs):
                return {key: outcomes[key] for key in jobs}
            plan = self._plan
            self._plan = PassPlan()
            self._results |= scan(plan, self.source)
        raise PluginError(
            f"A metric still asks for new terms after {_MOST_PASSES} passes. Its terms must not be random."
        )


def _key_of(part: Any) -> Hashable:
    """A term cannot be compared, since its == makes another term. Its key can."""
    key: Hashable = part.key if isinstance(part, Term) else part
    return key
