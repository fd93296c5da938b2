"""Every fold of a least-squares fit, from one pass over the rows.

A fold's training sums are those of all rows, less those of the rows that it leaves out. They are taken on the basis of
the fit to all rows, and of that fit's residuals, where they hardly cancel. Least squares predicts the same on any basis
and from any start, so nothing of the held-out rows reaches their predictions.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add, sub

import numpy as np

from evalflow.fitting import blocks
from evalflow.fitting.arrowhead import Arrowhead
from evalflow.fitting.folds import Fold, pieces
from evalflow.fitting.held_out import OfFold
from evalflow.fitting.ols import Ols, Predictor
from evalflow.fitting.sample import Floats, Indices
from evalflow.fitting.sandwich import EstimatingEquations
from evalflow.intervals.distributions import critical

# Training rows that hold less than this share of some sum lose too many digits to the subtraction. An extreme row among
# those left out does that, and so does a level that training lacks.
_LEAST_SHARE = 1e-4


@dataclass(frozen=True)
class _Sums:
    rows: int
    weight: float
    information: Arrowhead
    score: Floats  # Σ weight × row × residual
    squares: float  # Σ weight × residual²

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(*map(add, vars(self).values(), vars(other).values()))

    def __sub__(self, other: "_Sums") -> "_Sums":
        return _Sums(*map(sub, vars(self).values(), vars(other).values()))


class FoldSums:
    def __init__(self, fit: Ols, folds: list[Fold]) -> None:
        self.fit = fit
        parts = pieces(folds, fit.matrix.blocks_of)
        by_part = blocks.each(lambda part: self._sums(folds[part[0]].test[part[1]]), parts)
        by_fold: dict[int, _Sums] = {}
        for (number, _), part in zip(parts, by_part, strict=True):
            by_fold[number] = by_fold[number] + part if number in by_fold else part
        held_out = [by_fold[number] for number in range(len(folds))]
        if folds[0].is_forward:
            # Each fold trains on the rows of the one before it too.
            first = folds[0].train()
            sums = blocks.summed(lambda at: self._sums(first[at]), fit.matrix.blocks_of(len(first)))
            self.training = {}
            for fold, own in zip(folds, held_out, strict=True):
                self.training[fold.name] = sums
                sums += own
            self.total = sums
        else:
            self.total = reduce(add, (own for fold, own in zip(folds, held_out, strict=True) if fold.repeat == 0))
            self.training = {fold.name: self.total - own for fold, own in zip(folds, held_out, strict=True)}

    def predictions(self, fold: Fold) -> OfFold | None:
        """None if the fold has to be fitted to its own rows, which will also name any failure."""
        fit = self.fit
        sums = self.training[fold.name]
        df = sums.rows - len(fit.solution)
        if df < 1 or len(sums.information.null_space(_LEAST_SHARE * self.total.weight)):
            return None
        shift = sums.information.solve(sums.score)
        deviance = sums.squares - shift @ sums.score
        if deviance <= _LEAST_SHARE * self.total.squares:
            return None
        dispersion = float(deviance / (sums.weight / sums.rows) / df)
        if fit.has_robust_textbook_errors:
            covariance = self._robust_covariance(fold.train(), sums.information, shift)
        else:
            covariance = sums.information.inverse_part * dispersion
        predictor = Predictor(fit.solution + shift, covariance, dispersion, float(critical(1 - fit.confidence, df)))
        return lambda at: predictor.predict(fit.matrix[fold.test[at]])

    def _sums(self, rows: Indices) -> _Sums:
        fit = self.fit
        matrix = fit.matrix[rows]
        residual = fit.residual.take(rows)
        weight = None if fit.weight is None else fit.weight.take(rows)
        weighted = residual if weight is None else residual * weight
        total_weight = len(rows) if weight is None else weight.sum()
        return _Sums(
            len(rows), total_weight, matrix.gram(weight), matrix.totals(weighted), blocks.dot(weighted, residual)
        )

    def _robust_covariance(self, rows: Indices, information: Arrowhead, shift: Floats) -> Arrowhead:
        """It rests on the fold's own residuals, and so takes a pass over its training rows."""
        fit = self.fit
        matrix = fit.matrix[rows]
        weight = fit.weights[rows]
        equations = EstimatingEquations(
            basis=fit.basis,
            matrix=matrix,
            residual=blocks.joined(
                lambda at: weight[at] * (fit.residual[rows[at]] - matrix[at].times(shift)), matrix.blocks
            ),
            precision=weight,
            variance=np.square(weight),
            information=information,
        )
        return fit.robust_covariance(equations, None if fit.sample.cluster is None else fit.sample.cluster[rows])
