"""What is reported for each pair of a path model's variables, and its standard error by the delta method."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from evalflow.fitting.sample import Floats
from evalflow.tasks.path.robust import Widened
from evalflow.tasks.path.structure import Structure, reduced_form

# A step along the imaginary axis gives a derivative that is exact to rounding (Squire and Trapp, 1998). It takes no
# difference, so it can be this small.
_COMPLEX_STEP = 1e-30
_EFFECTS = ("direct", "indirect", "total")


class _Pair(NamedTuple):
    """All that a quantity of two variables depends on."""

    direct: np.ndarray
    total: np.ndarray
    covariance: np.ndarray
    to_variance: np.ndarray
    from_variance: np.ndarray
    error_covariance: np.ndarray
    to_error_variance: np.ndarray
    from_error_variance: np.ndarray


def _quantities(pair: _Pair, spread: Floats) -> dict[str, np.ndarray]:
    """Each is a matrix, indexed [to, from]."""
    effects = {"direct": pair.direct, "indirect": pair.total - pair.direct, "total": pair.total}
    to_own_units = np.outer(spread, 1 / spread)
    to_standardized = np.sqrt(pair.from_variance / pair.to_variance)
    implied_spreads = np.sqrt(pair.to_variance * pair.from_variance)
    return {
        **{name: effect * to_own_units for name, effect in effects.items()},
        **{f"standardized_{name}": effect * to_standardized for name, effect in effects.items()},
        "correlation": pair.covariance / implied_spreads,
        "error_covariance": pair.error_covariance * np.outer(spread, spread),
        "error_correlation": pair.error_covariance / np.sqrt(pair.to_error_variance * pair.from_error_variance),
        "standardized_error": pair.error_covariance / implied_spreads,
    }


class Quantities:
    """There are many more pairs than a report shows, so an error is worked out only when it is asked for."""

    def __init__(
        self, structure: Structure, parameters: Floats, spread: Floats, covariance: Floats, widened: Widened | None
    ) -> None:
        self.structure = structure
        self.spread = spread
        self.covariance = covariance
        self.widened = widened
        direct, errors = structure.matrices(parameters)
        self.from_errors = reduced_form(direct)
        self.left, self.right = structure.jacobian_factors(parameters)
        implied = structure.implied(parameters)
        variances = np.diag(implied)
        error_variances = np.diag(errors)
        self.pair = _Pair(
            direct=direct,
            total=self.from_errors - np.eye(len(direct)),
            covariance=implied,
            to_variance=variances[:, None],
            from_variance=variances,
            error_covariance=errors,
            to_error_variance=error_variances[:, None],
            from_error_variance=error_variances,
        )
        self.estimates = _quantities(self.pair, spread)

    def uncertainty(self, quantity: str, to: int, source: int) -> tuple[float, float]:
        """The standard error; and its degrees of freedom, by Satterthwaite's rule."""
        gradient = self._partials[quantity][to, source] @ self._gradients(to, source)
        used = np.flatnonzero(gradient)
        covariance = self.covariance
        df = np.inf
        if self.widened and (self.widened.affects_effects or quantity not in _EFFECTS):
            covariance = self.widened.covariance
            parts = np.square(gradient) * np.diag(covariance)
            if parts.any():
                df = 1 / (np.square(parts / parts.sum()) @ (1 / self.widened.df))
        variance = gradient[used] @ (covariance[used] @ gradient)
        return float(np.sqrt(max(variance, 0))), float(df)

    @cached_property
    def _partials(self) -> dict[str, Floats]:
        """Each quantity's derivative by each field of the pair, as [to, from, field]."""
        moved = [
            _quantities(self.pair._replace(**{field: value + 1j * _COMPLEX_STEP}), self.spread)
            for field, value in self.pair._asdict().items()
        ]
        return {name: np.stack([each[name].imag / _COMPLEX_STEP for each in moved], -1) for name in self.estimates}

    def _gradients(self, to: int, source: int) -> Floats:
        """The derivative of each field of the pair by each parameter."""
        heads, tails = self.structure.ends
        is_arrow = np.arange(len(heads)) < len(self.structure.arrows)

        def of_implied(one: int, other: int) -> Floats:
            return np.asarray(self.left[:, one] * self.right[:, other] + self.left[:, other] * self.right[:, one])

        def of_errors(one: int, other: int) -> np.ndarray:
            return np.asarray(~is_arrow & (heads == max(one, other)) & (tails == min(one, other)))

        gradients = _Pair(
            direct=is_arrow & (heads == to) & (tails == source),
            total=is_arrow * self.from_errors[to, heads] * self.from_errors[tails, source],
            covariance=of_implied(to, source),
            to_variance=of_implied(to, to),
            from_variance=of_implied(source, source),
            error_covariance=of_errors(to, source),
            to_error_variance=of_errors(to, to),
            from_error_variance=of_errors(source, source),
        )
        return np.array(gradients, dtype=np.float64)
