"""A path diagram as matrices: variables = B × variables + errors, with Cov(errors) = Ψ."""

import graphlib
import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalflow.errors import ConfigError, listing, suggest
from evalflow.fitting.collinearity import involved
from evalflow.fitting.sample import Floats, Indices

Pair = tuple[int, int]

# An eigenvalue this small, of a matrix with a diagonal of 1, is 0 but for rounding.
_NO_INFORMATION = 1e-11


@dataclass(frozen=True)
class Structure:
    """The parameters are the arrows' coefficients, and then the free cells of Ψ."""

    variables: list[str]  # exogenous ones first, and every cause before its effects
    exogenous: int  # how many variables have no equation
    arrows: list[Pair]  # (to, from), as in B
    covariances: list[Pair]  # those that the config frees

    @classmethod
    def of(cls, paths: dict[str, list[str]], covariances: list[tuple[str, str]]) -> "Structure":
        """Raises ConfigError for a cycle, or for a model that no data could identify."""
        causes = dict.fromkeys(cause for listed in paths.values() for cause in listed)
        exogenous = [cause for cause in causes if cause not in paths]
        variables = exogenous + [name for name in _causes_first(paths) if name in paths]
        at = variables.index
        for first, second in covariances:
            for name in (first, second):
                if name not in variables:
                    hint = suggest(name, variables)
                    raise ConfigError(f"`covariances` names {name!r}, which is not in `paths`. {hint}")
            if first == second:
                raise ConfigError(f"`covariances` pairs {first!r} with itself. Every variance is free already.")
        pairs = {(max(map(at, pair)), min(map(at, pair))) for pair in covariances}
        arrows = [(at(to), at(cause)) for to in variables for cause in dict.fromkeys(paths.get(to, []))]
        # Two exogenous variables covary whether they are listed or not.
        freed = sorted((later, earlier) for later, earlier in pairs if later >= len(exogenous))
        structure = cls(variables, len(exogenous), arrows, freed)
        structure._refuse_unidentified()
        return structure

    @cached_property
    def two_headed(self) -> list[Pair]:
        """Exogenous variables covary freely."""
        return [(later, first) for first, later in itertools.combinations(range(self.exogenous), 2)] + self.covariances

    @cached_property
    def cells(self) -> list[Pair]:
        """The free cells of Ψ: the variances, then the covariances."""
        return [(index, index) for index in range(len(self.variables))] + self.two_headed

    @cached_property
    def ends(self) -> Indices:
        """The row and the column of each parameter, in B or in Ψ."""
        return np.array(self.arrows + self.cells).T

    @property
    def size(self) -> int:
        """The number of parameters."""
        return len(self.arrows) + len(self.cells)

    @property
    def df(self) -> int:
        return moments_among(len(self.variables)) - self.size

    @property
    def outcomes(self) -> list[str]:
        return self.variables[self.exogenous :]

    def causes_of(self, outcome: int) -> list[int]:
        return [source for to, source in self.arrows if to == outcome]

    def named(self, pairs: list[Pair]) -> list[tuple[str, str]]:
        """As (from, to)."""
        return [(self.variables[source], self.variables[to]) for to, source in pairs]

    def reachable(self) -> list[Pair]:
        """The pairs that a chain of arrows joins."""
        ancestors: list[set[int]] = [set() for _ in self.variables]
        for to, source in self.arrows:
            ancestors[to] |= {source, *ancestors[source]}
        return [(to, source) for to, found in enumerate(ancestors) for source in sorted(found)]

    def matrices(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """B and Ψ."""
        direct = np.zeros((len(self.variables), len(self.variables)), dtype=parameters.dtype)
        error_covariance = np.zeros_like(direct)
        for pair, value in zip(self.arrows, parameters, strict=False):
            direct[pair] = value
        for pair, value in zip(self.cells, parameters[len(self.arrows) :], strict=True):
            error_covariance[pair] = error_covariance[pair[::-1]] = value
        return direct, error_covariance

    def implied(self, parameters: np.ndarray) -> np.ndarray:
        """The covariance matrix that the model implies: (I − B)⁻¹ Ψ (I − B)⁻ᵀ (Bollen, 1989)."""
        direct, error_covariance = self.matrices(parameters)
        from_errors = reduced_form(direct)
        return np.asarray(from_errors @ error_covariance @ from_errors.T)

    def jacobian_factors(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Vectors u and v for each parameter. The implied covariance matrix has the derivative u vᵀ + v uᵀ by it."""
        from_errors = reduced_form(self.matrices(parameters)[0]).T
        heads, tails = self.ends
        arrows = len(self.arrows)
        of_cells = from_errors[tails[arrows:]] / (1 + (heads == tails))[arrows:, None]
        return from_errors[heads], np.vstack([self.implied(parameters)[tails[:arrows]], of_cells])

    def undetermined(self, products: Floats) -> list[str]:
        """The parameters that can change together and leave the implied covariances as they are.

        `products` holds those of the derivatives by each two parameters.
        """
        lengths = np.sqrt(np.diag(products))
        values, vectors = np.linalg.eigh(products / np.outer(lengths, lengths))
        names = [f"{source} → {to}" for source, to in self.named(self.arrows)]
        names += [f"{one} ↔ {other}" if one != other else "" for one, other in self.named(self.cells)]
        return [name for name in involved(vectors.T[values < _NO_INFORMATION], names) if name]

    def _refuse_unidentified(self) -> None:
        """What random parameter values leave undetermined, almost all values do."""
        if not self.covariances:  # each equation is then a regression of its own
            return
        count = len(self.variables)
        parameters = np.random.default_rng(0).uniform(0.5, 1.0, self.size) / count**0.5
        parameters[len(self.arrows) : len(self.arrows) + count] += 1  # larger variances keep Ψ well conditioned
        left, right = self.jacobian_factors(parameters)
        across = left @ right.T
        if undetermined := self.undetermined((left @ left.T) * (right @ right.T) + across * across.T):
            raise ConfigError(
                f"The model is not identified: no data could tell {listing(undetermined, most=8)} apart. "
                "Remove a path or a covariance between these variables, or add a cause that acts on only one of them."
            )


def moments_among(variables: int) -> int:
    """How many distinct variances and covariances they have."""
    return variables * (variables + 1) // 2


def reduced_form(direct: np.ndarray) -> np.ndarray:
    """(I − B)⁻¹ = I + B + B² + ..., summed so that the pairs that no chain joins are exactly zero."""
    from_errors = np.eye(len(direct), dtype=direct.dtype)
    for to in range(1, len(direct)):
        from_errors[to] += direct[to, :to] @ from_errors[:to]
    return from_errors


def _causes_first(paths: dict[str, list[str]]) -> list[str]:
    try:
        return list(graphlib.TopologicalSorter(paths).static_order())
    except graphlib.CycleError as error:
        cycle = " → ".join(error.args[1])
        raise ConfigError(f"The paths form a cycle: {cycle}. Remove one of these arrows.") from None
