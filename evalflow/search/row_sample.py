"""What a sample of the rows decides before the search: its columns, their bins, and the scale of each signal."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from evalflow.core.columns import TARGET, WEIGHT
from evalflow.data.inputs import Input
from evalflow.data.rows import Rows
from evalflow.engine.scan import values_in
from evalflow.engine.terms import Array, Term, apply
from evalflow.metrics.losses import Bias, Loss
from evalflow.search.columns import why_left_out
from evalflow.search.conditions import BinnedColumn, binnings
from evalflow.search.sql import column_sql

_SAMPLED = 50_000  # rows; they show every level that one row in 10,000 has
_SAMPLED_NUMBERS = 1 << 24  # where a row has many classes
# Weights of which the target explains about a quarter of the variance were drawn by the target.
_BY_TARGET = 0.5
_LOG_FACTORS = (-8.0, 8.0)  # on the odds; a model trained on balanced classes is off by a thousand at most
_BISECTIONS = 14  # to a thousandth


@dataclass(frozen=True)
class RowSample:
    rows: Rows
    frame: pl.DataFrame
    _values: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Rows, width: int) -> "RowSample":
        """`width` is the most numbers in one cell."""
        is_picked = rows.in_sample_of(min(_SAMPLED, _SAMPLED_NUMBERS // width))
        (sample,) = rows.table.ask(lambda part: part.filter(is_picked))
        return cls(rows, sample)

    def sampled(self, term: Term) -> Array:
        if term.key not in self._values:
            self._values[term.key] = values_in(self.frame, term)
        return self._values[term.key]

    @property
    def weights_depend_on_target(self) -> bool:
        if WEIGHT not in self.frame.columns or self._target is None:
            return False
        return bool(abs(np.corrcoef(np.log(self.frame[WEIGHT].to_numpy()), self._target)[0, 1]) > _BY_TARGET)

    def shift_of_chance(self, bias: Bias | None) -> Term | None:
        """What each probability gains if all odds are multiplied by the one factor that makes their mean right."""
        if bias is None or not bias.is_probability:
            return None
        weights = self.frame[WEIGHT].to_numpy() if WEIGHT in self.frame.columns else None
        rate = np.average(self.sampled(bias.observed), weights=weights)
        low, high = _LOG_FACTORS
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            if np.average(_with_odds_times(self.sampled(bias.predicted), np.exp(middle)), weights=weights) < rate:
                low = middle
            else:
                high = middle
        shift: Term = apply(_with_odds_times, bias.predicted, np.exp(low)) - bias.predicted
        return shift

    def bin_columns(
        self, columns: Sequence[Input], errors: Sequence[Loss | Bias], *, are_named: bool
    ) -> tuple[list[BinnedColumn], dict[str, list[str]]]:
        """The binned columns, and by its reason those left out. Columns that the config names are taken on trust."""
        of_errors = [] if are_named else [self.sampled(_error_of(each)) for each in errors]
        rows_each = self.rows.count / max(len(self.frame), 1)
        binned: list[BinnedColumn] = []
        left_out = defaultdict[str, list[str]](list)
        for column in columns:
            values = self.frame[column.name]
            sql = column_sql(column.column)
            if values.dtype == pl.Null:
                reason = "differs within one id or query"
            elif values.null_count() == len(values):
                reason = "empty, or no text, numbers or readable dates"
            elif sql is None:
                reason = "a name that a filter cannot hold"
            elif are_named or not (reason := why_left_out(column.column, values, self._target, of_errors) or ""):
                of_column = list(binnings(column.column, sql, values, rows_each))
                binned += of_column
                reason = "" if of_column else "constant, or no value that is common enough"
            if reason:
                left_out[reason].append(column.column)
        return binned, left_out

    @property
    def _target(self) -> Array | None:
        """Where it is one number or class in each row."""
        target = self.frame.get_column(TARGET, default=None)
        return target.to_numpy() if target is not None and target.dtype.is_numeric() else None


def _with_odds_times(probability: Array, factor: float) -> Array:
    return np.asarray(probability * factor / (1 + probability * (factor - 1)))


def _error_of(measure: Loss | Bias) -> Term:
    error: Term = measure.values if isinstance(measure, Loss) else measure.predicted - measure.observed
    return error
