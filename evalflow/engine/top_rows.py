"""The reduction that finds the rows with the highest values of a term."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evalflow.engine.terms import Array, Term

_Values = tuple[Array, ...]  # the values of the terms, for a few rows


@dataclass(frozen=True, eq=False)
class TopRows:
    """Its state holds the best rows in order. A row that appears several times counts once, at its best."""

    priority: Term  # NaN leaves a row out
    tie_breaker: Term
    source_row: Term
    row: Term
    count: int
    copies: int  # the most different priorities that one source row can have

    @property
    def terms(self) -> Sequence[Term | None]:
        return self.priority, self.tie_breaker, self.source_row, self.row

    def reduce(self, *values: Array) -> _Values:
        priority = values[0]
        highest = np.unique(priority[~np.isnan(priority)])[-self.count * self.copies :]
        return self._best(tuple(each[priority >= highest.min(initial=np.inf)] for each in values))

    def merge(self, first: _Values, second: _Values) -> _Values:
        return self._best(tuple(map(np.concatenate, zip(first, second, strict=True))))

    def _best(self, rows: _Values) -> _Values:
        priority, tie_breaker, source_row, _ = rows
        order = np.lexsort((tie_breaker, -priority))
        _, firsts = np.unique(source_row[order], return_index=True)
        kept = order[np.sort(firsts)[: self.count]]
        return tuple(each[kept] for each in rows)
