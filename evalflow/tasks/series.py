"""Task `series`: numbers in time order, with no model, are tested for white noise."""

from dataclasses import replace

import polars as pl

from evalflow.config.model import EvaluationSpec
from evalflow.data.checks import Check
from evalflow.data.dataset import ROW
from evalflow.data.inputs import Input
from evalflow.data.rows import TIME, Encoding, Rows
from evalflow.data.table import Table
from evalflow.engine.roles import Roles
from evalflow.errors import listing
from evalflow.tasks.regression import Regression
from evalflow.tasks.task import ColumnLister


class Series(Regression):
    ordered = True
    defaults: tuple[str, ...] = (
        "acf(lag=1)",
        "ljung_box_p(lags=10)",
        "durbin_watson",
        "zero_mean_p",
        "constant_mean_p",
        "constant_variance_p",
        "jarque_bera_p",
        "white_noise_share(lags=10)",
    )

    def inputs(self, spec: EvaluationSpec, columns_of: ColumnLister) -> list[Input]:
        return [*super().inputs(spec, columns_of), *_series_keys(spec)]

    def encode(self, spec: EvaluationSpec, columns_of: ColumnLister, table: Table) -> Encoding:
        encoding = super().encode(spec, columns_of, table)
        if spec.time:
            encoding.checks.append(_one_row_at_a_time(Input(spec.time, "time"), _series_keys(spec)))
        elif spec.series:  # so that a stretch of time holds the same part of every series, however the file is laid out
            encoding.columns[TIME] = (
                pl.col(ROW).rank().over(key.values for key in _series_keys(spec)).cast(pl.Int64) - 1
            )
        return encoding

    def roles(self, spec: EvaluationSpec, rows: Rows, model: str | None) -> Roles:
        """Without `time`, a row's position serves where it shows which rows were dropped, and no filter blurs that."""
        is_unfiltered = rows.count + rows.dropped + rows.unscored == rows.source_rows
        by_position = rows.dropped > 0 and (bool(spec.series) or is_unfiltered)
        return replace(super().roles(spec, rows, model), timed=bool(spec.time) or by_position)


def _series_keys(spec: EvaluationSpec) -> list[Input]:
    return [Input(column, "text") for column in spec.series]


def _one_row_at_a_time(time: Input, keys: list[Input]) -> Check:
    moment = pl.struct(time.values, *(key.values for key in keys))
    names = (pl.lit(f"{key.column}=") + key.values.cast(pl.String).fill_null("null") for key in keys)
    return Check(
        moment.hash().n_unique() < pl.len(),  # ten times as fast as finding the rows
        time.subject,
        "has a repeated time" + (f" within one {listing(repr(key.column) for key in keys)}" if keys else ""),
        "A series has one row for each time: remove the repeats, or list under `series` every column that tells "
        "series apart, such as the store or the horizon.",
        pl.concat_str(time.values.cast(pl.String), *names, separator=", "),
        confirm=moment.is_duplicated() & time.values.is_not_null(),
    )


TASK = Series()
