"""A table of a result that left slices out. An absent row must not be taken for a slice without data."""

import re
import warnings
from typing import Any, Self

import polars as pl

from evalflow.errors import DataError, listing
from evalflow.result.records import KEEP_ALL_SLICES, SliceSummary

Summaries = list[tuple[str, SliceSummary]]  # each with its evaluation's name
_REMEDY = f"Run it with {KEEP_ALL_SLICES} in the evaluation, or read `result.summaries`."


class PartialFrame(pl.DataFrame):
    """A Polars frame whose `filter` refuses to look for a slice that was left out."""

    _summaries: Summaries = []  # noqa: RUF012 (never changed in place; frames that Polars derives have none)
    _unfiltered: pl.DataFrame  # tells a slice that was left out from one that an earlier `filter` took away

    @classmethod
    def of(cls, table: pl.DataFrame, summaries: Summaries) -> Self:
        """Warns at the user's own line, since a mean over the rows, say, would be one of the extremes alone."""
        slicings = dict.fromkeys(" and ".join(each.columns) for _, each in summaries)
        warnings.warn(f"The result keeps only some slices by {listing(slicings)}. {_REMEDY}", stacklevel=4)
        return cls._with(table, summaries, unfiltered=table)

    @classmethod
    def _with(cls, table: pl.DataFrame, summaries: Summaries, *, unfiltered: pl.DataFrame) -> Self:
        frame = cls(table)
        frame._summaries = summaries
        frame._unfiltered = unfiltered
        return frame

    def filter(self, *predicates: Any, **constraints: Any) -> pl.DataFrame:
        filtered = super().filter(*predicates, **constraints)
        summaries = [(name, each) for name, each in self._summaries if _is_asked_for(name, each, constraints)]
        if not summaries:
            return filtered
        if isinstance(wanted := constraints.get("slice"), str):
            self._refuse_left_out(wanted, summaries)
            return filtered
        return self._with(filtered, summaries, unfiltered=self._unfiltered)

    def _refuse_left_out(self, wanted: str, summaries: Summaries) -> None:
        kept = set(self._unfiltered.filter(slice=wanted).select("evaluation", "model", "metric").rows())
        for name, each in summaries:
            if _is_by(wanted, each.columns) and (name, each.model, each.metric) not in kept:
                raise DataError(
                    f"The result does not hold {each.metric} for {wanted}: it keeps {each.kept:,} of the "
                    f"{each.slices:,} slices by {' and '.join(each.columns)}. {_REMEDY}"
                )


def _is_asked_for(evaluation: str, summary: SliceSummary, constraints: dict[str, Any]) -> bool:
    own = {"evaluation": evaluation, "model": summary.model, "metric": summary.metric}
    return all(constraints[key] == value for key, value in own.items() if isinstance(constraints.get(key), str))


def _is_by(slice_name: str, columns: list[str]) -> bool:
    """Whether the name is of a slice by just these columns."""
    return bool(re.fullmatch(", ".join(f"{re.escape(each)}[=<>]((?!, [^,]+[=<>]).)*" for each in columns), slice_name))
