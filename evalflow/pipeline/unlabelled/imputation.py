"""Gives unlabelled rows their targets as they are read, so that every formula serves as it is.

A row becomes several: one for each target that it may turn out to have, standing for that chance of a row.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from evalflow.core.columns import FREQUENCY, TARGET
from evalflow.data.hashing import mix, to_uniform
from evalflow.engine.scan import values_in
from evalflow.engine.store import ReductionStore
from evalflow.engine.terms import Array, Term
from evalflow.pipeline.summariser import Summariser
from evalflow.tasks.calibration import Calibration, Calibrator, PossibleTargets

BACKTEST_FOLD = "backtest:fold"  # of the reference's rows: which calibration has not seen the row
_MOST_NUMBERS = 1 << 18  # rows × outcomes at once, as many as an ordinary batch has rows


@dataclass(frozen=True)
class Imputation:
    """An `Expansion` of the rows."""

    output: Term
    calibrations: Sequence[Calibration]  # one, or one for each fold
    most_outcomes: int
    draw: Term | None = None  # with these random bits, each row gets just one target, drawn by its chances

    @property
    def columns(self) -> set[str]:
        folds = [BACKTEST_FOLD] if len(self.calibrations) > 1 else []
        return {*self.output.columns, *(() if self.draw is None else self.draw.columns), FREQUENCY, *folds}

    @property
    def rows_at_once(self) -> int:
        return _MOST_NUMBERS // self.most_outcomes

    def __call__(self, batch: pl.DataFrame, most_rows: int) -> Iterator[pl.DataFrame]:
        targets, chances = self._outcomes(batch)
        if self.draw is not None:
            yield batch.with_columns(pl.Series(TARGET, _drawn(targets, chances, values_in(batch, self.draw))))
            return
        possible = np.flatnonzero(chances > 0)  # in the flattened table of rows by outcomes
        for start in range(0, len(possible), most_rows):
            cells = possible[start : start + most_rows]
            copies = batch[cells // chances.shape[1]]
            yield copies.with_columns(pl.Series(TARGET, targets.take(cells)), copies[FREQUENCY] * chances.take(cells))

    def _outcomes(self, frame: pl.DataFrame) -> PossibleTargets:
        output = values_in(frame, self.output)
        if len(self.calibrations) == 1:
            return self.calibrations[0].outcomes(output)
        folds = frame[BACKTEST_FOLD].to_numpy()
        by_fold = [each.outcomes(output[folds == fold]) for fold, each in enumerate(self.calibrations)]
        places = np.argsort(np.argsort(folds, kind="stable"))  # of each row, once the folds are stacked
        return PossibleTargets(*(np.concatenate(stacked)[places] for stacked in zip(*by_fold, strict=True)))


def _drawn(targets: Array, chances: Array, bits: Array) -> Array:
    # Buckets are dealt by one mixing of the same bits, and the draw must not follow them.
    uniform = to_uniform(mix(mix(bits.astype(np.uint64))))
    reached = np.cumsum(chances, axis=1)
    chosen = (reached <= uniform[:, None] * reached[:, -1:]).sum(axis=1)
    return np.asarray(targets[np.arange(len(targets)), chosen])


def expecting(
    summariser: Summariser, model: str | None, calibrator: Calibrator, calibrations: Sequence[Calibration]
) -> Summariser:
    """Its results are expected values. They have no intervals, as the copies of a row are no sample."""
    imputation = Imputation(calibrator.output, calibrations, calibrator.most_outcomes)
    imputed = _imputed(summariser, model, calibrator, imputation, copies=calibrator.most_outcomes)
    return replace(imputed, resampled={slicing: [] for slicing in summariser.resampled})


def drawing(
    summariser: Summariser, model: str | None, calibrator: Calibrator, calibration: Calibration, identity: Term
) -> Summariser:
    """Of one way in which the labels might turn out. Its intervals show how much chance alone will move a metric."""
    imputation = Imputation(calibrator.output, [calibration], calibrator.most_outcomes, draw=identity)
    return _imputed(summariser, model, calibrator, imputation, copies=1)


def _imputed(
    summariser: Summariser, model: str | None, calibrator: Calibrator, imputation: Imputation, copies: int
) -> Summariser:
    source = summariser.store.source
    source = replace(source, expand=imputation, rows=source.rows * copies)
    roles = replace(calibrator.roles, terms=calibrator.roles.terms | {"target": Term(TARGET)})
    return replace(summariser, store=ReductionStore(source), roles={model: roles})
