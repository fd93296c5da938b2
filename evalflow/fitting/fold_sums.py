"""Every fold of a least-squares fit, from one pass over the rows.

A fold's training sums are those of all rows, less those of the rows that it leaves out. They are taken on the basis of
the fit to all rows, and of that fit's residuals, where they hardly cancel. Least squares predicts the same on any basis
and from any start, so nothing of the held-out rows reaches their predictions.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from evalflow.fitting import blocks
from evalflow.fitting.arrowhead import Arrowhead
from evalflow.fitting.folds import Fold
from evalflow.fitting.ols import Ols, with_interval
from evalflow.fitting.sample import Floats, Indices
from evalflow.fitting.sandwich import EstimatingEquations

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
        return _Sums(*(own - theirs for own, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))


class FoldSums:
    def __init__(self, fit: Ols, folds: list[Fold]) -> None:
        self.fit = fit
        held_out = [self._sums(fold.test) for fold in folds]
        if folds[0].is_forward:
            # Each fold trains on the rows of the one before it too.
            sums = self._sums(folds[0].train())
            self.training = {}
            for fold, own in zip(folds, held_out, strict=True):
                self.training[fold.name] = sums
                sums += own
            self.total = sums
        else:
            self.total = reduce(add, (own for fold, own in zip(folds, held_out, strict=True) if fold.repeat == 0))
            self.training = {fold.name: self.total - own for fold, own in zip(folds, held_out, strict=True)}

    def predict(self, fold: Fold) -> dict[str, Floats] | None:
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
        return with_interval(fit.matrix, fold.test, fit.solution + shift, covariance, dispersion, df, fit.confidence)

    def _sums(self, rows: Indices) -> _Sums:
        fit = self.fit

        def of_block(at: slice) -> _Sums:
            own = rows[at]
            matrix = fit.matrix[own]
            residual = fit.residual.take(own)
            weight = None if fit.weight is None else fit.weight.take(own)
            weighted = residual if weight is None else residual * weight
            total_weight = len(own) if weight is None else weight.sum()
            squares = blocks.dot(weighted, residual)
            return _Sums(len(own), total_weight, matrix.gram(weight), matrix.totals(weighted), squares)

        return blocks.summed(of_block, fit.matrix.blocks_of(len(rows)))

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
