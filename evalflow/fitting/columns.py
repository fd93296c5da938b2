"""The columns that fitted models read, checked and turned into samples."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from evalflow.core.columns import CLUSTER, EXPOSURE, ID_HASH, ROW, TARGET, TIME, WEIGHT
from evalflow.data.checks import Check
from evalflow.data.rows import Rows
from evalflow.errors import DataError
from evalflow.fitting.fits import are_whole
from evalflow.fitting.forms import EstimatorModel, FeatureModel, MultilevelModel, PoissonModel, wanted_for_fitting
from evalflow.fitting.sample import Factor, Feature, Floats, Sample
from evalflow.sources.dataset import Wanted
from evalflow.spec.sections import EvaluationSpec

_FILL_OR_FILTER = "Fill these rows in with the dataset's `columns`, or leave them out with its `filter`."


def unusable(rows: Rows, wanted: Wanted, broken: pl.Expr, fault: str, remedy: str = _FILL_OR_FILTER) -> DataError:
    check = Check(broken, f"Column {wanted.column!r}", fault, remedy, pl.col(wanted.alias))
    return DataError(check.explain(rows.table, rows.locate))


def _unless_equal(weight: Floats) -> Floats | None:
    """Weights that are equal, but for rounding, are no weights."""
    return weight if np.ptp(weight) > 1e-12 * weight.max() else None


class Columns:
    """The rows in memory.

    They are in the dataset's order, unless they have ids. Then the ids order them, so that neither a fold nor an
    estimator can depend on how the file was sorted.
    """

    def __init__(self, rows: Rows, spec: EvaluationSpec) -> None:
        self.rows = rows
        self.spec = spec
        roles = {ROW, ID_HASH, TARGET, WEIGHT, EXPOSURE, CLUSTER, *rows.time_columns}
        names = roles | {each.alias for each in wanted_for_fitting(spec)}
        self.frame = rows.frame.select(name for name in rows.table.schema if name in names).collect()
        if spec.id:
            self.frame = self.frame.sort(name for name in (TIME, ID_HASH) if name in self.frame)
        elif not self.frame[ROW].is_sorted():
            self.frame = self.frame.sort(ROW)

    def sample(self, model: FeatureModel) -> Sample:
        sample = Sample(
            features={each.column: self._feature(each, model) for each in model.wanted_features},
            target=self.target,
            weight=self.weight,
            cluster=self.cluster,
            times=self.times,
        )
        if isinstance(model, MultilevelModel):
            return replace(sample, group=self.factor(Wanted(model.group, "text")))
        if not isinstance(model, PoissonModel):
            return sample
        if self.target.min() < 0:
            check = Check(pl.col(TARGET) < 0, "The target", "is negative", "A Poisson model predicts counts.")
            raise DataError(check.explain(self.rows.table, self.rows.locate))
        if self.spec.exposure:
            return self._as_totals(sample)
        return replace(sample, exposure=self._exposure(model.exposure) if model.exposure else None)

    def _as_totals(self, rates: Sample) -> Sample:
        """Poisson's likelihood is that of the totals, with the exposure as an offset and no longer in the weight."""
        exposure = self.frame[EXPOSURE].to_numpy()
        totals = rates.target * exposure
        return replace(
            rates,
            target=np.round(totals) if are_whole(totals) else totals,
            weight=_unless_equal(self.frame[WEIGHT].to_numpy() / exposure),
            exposure=exposure,
            predicts_rate=True,
        )

    @cached_property
    def target(self) -> Floats:
        return self.frame[TARGET].to_numpy().astype(np.float64, copy=False)

    @cached_property
    def weight(self) -> Floats | None:
        return _unless_equal(self.frame[WEIGHT].to_numpy()) if WEIGHT in self.frame else None

    @cached_property
    def cluster(self) -> Factor | None:
        return Factor.of(self.frame[CLUSTER]) if CLUSTER in self.frame else None

    @cached_property
    def time(self) -> np.ndarray | None:
        """A task that takes the rows' order for time has one even without a `time` column."""
        return self.frame[TIME].to_physical().to_numpy() if TIME in self.frame else None

    @cached_property
    def times(self) -> tuple[np.ndarray, ...]:
        """The time, and the columns that are cut into periods. Those bear on errors, but on no fold."""
        return tuple(
            self.frame.select(self.rows.time_as_number(name)).to_series().to_numpy() for name in self.rows.time_columns
        )

    def fingerprints(self) -> pl.Series:
        """A hash of each row's target and features."""
        features = self.frame.select(each.alias for each in wanted_for_fitting(self.spec))
        # The two datasets may store a column as different types.
        comparable = [each.cast(pl.Float64 if each.dtype.is_numeric() else pl.String) for each in features]
        return pl.DataFrame([pl.Series(TARGET, self.target), *comparable]).hash_rows()

    def factor(self, wanted: Wanted) -> Factor:
        values = pl.col(wanted.alias)
        if self.frame.schema[wanted.alias].is_float():
            values = values.fill_nan(None)
        self._refuse(wanted, values.is_null(), "has no value")
        return Factor.of(self.frame[wanted.alias])

    def _feature(self, wanted: Wanted, model: FeatureModel) -> Feature:
        dtype = self.frame.schema[wanted.alias]
        if wanted.kind == "auto" and dtype.is_numeric():
            return self._numbers(wanted, allow_missing=isinstance(model, EstimatorModel))
        if dtype.is_nested() or (wanted.kind == "auto" and dtype.is_temporal()):
            raise DataError(
                f"The feature {wanted.column!r} is of type {dtype}, which is neither a number nor a category. "
                "Derive one from it with the dataset's `columns`."
            )
        factor = self.factor(wanted)
        if wanted.kind == "auto":
            self._refuse_stray_text(wanted, factor)
        return factor

    def _refuse_stray_text(self, wanted: Wanted, factor: Factor) -> None:
        """One typo in a numeric column must not turn each of its numbers into a level."""
        texts = pl.Series(factor.levels).cast(pl.Float64, strict=False).null_count()
        is_mostly_numbers = texts < len(factor.levels) / 2
        if texts and is_mostly_numbers:
            is_text = pl.col(wanted.alias).cast(pl.String).cast(pl.Float64, strict=False).is_null()
            remedy = "Correct these cells, or list the column under `categorical`."
            self._refuse(wanted, is_text, "holds text among its numbers", remedy)

    def _numbers(self, wanted: Wanted, *, allow_missing: bool = False) -> pl.Series:
        numbers = self.frame[wanted.alias].cast(pl.Float64)
        if numbers.has_nulls() or not np.isfinite(float(numbers.sum())):  # a sum is quicker than a search
            values = pl.col(wanted.alias).cast(pl.Float64)
            broken = values.is_infinite() if allow_missing else ~values.is_finite().fill_null(False)
            self._refuse(wanted, broken, "has no finite value")
        return numbers

    def _exposure(self, name: str) -> Floats:
        wanted = Wanted(name, "number")
        remedy = "Leave rows with no exposure out, with the dataset's `filter`."
        self._refuse(wanted, pl.col(wanted.alias) <= 0, "is not above zero", remedy)
        return self._numbers(wanted).to_numpy()

    def _refuse(self, wanted: Wanted, broken: pl.Expr, fault: str, remedy: str = _FILL_OR_FILTER) -> None:
        if self.frame.select(broken.any()).item():
            raise unusable(self.rows, wanted, broken, fault, remedy)
