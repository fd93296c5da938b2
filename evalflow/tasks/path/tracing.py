"""Wright's tracing rules: a correlation is the sum, over the chains between two variables, of their products."""

import heapq
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from evalflow.fitting.fits import PathFit
from evalflow.tasks.path.structure import Structure


class Chain(NamedTuple):
    """Backward along arrows, over at most one two-headed arrow, then forward; through no variable twice."""

    steps: tuple[str, ...]  # variables, with an arrow between each two
    product: float

    def then(self, arrow: str, variable: str, coefficient: float) -> "Chain":
        return Chain((*self.steps, arrow, variable), self.product * coefficient)

    def reversed(self) -> "Chain":
        steps = list(self.steps[::-1])
        steps[1::2] = [{"→": "←", "←": "→"}.get(arrow, arrow) for arrow in steps[1::2]]
        return Chain(tuple(steps), self.product)


class Chains(NamedTuple):
    """The strongest chains, with the number and the sum of all: dense diagrams have exponentially many."""

    strongest: list[Chain]
    number: int
    total: float


def tracer(structure: Structure, fit: PathFit, most: int) -> Callable[[int, int], Chains]:
    """A function that gives the chains from one variable to another, keeping the `most` strongest."""
    names = structure.variables
    direct = fit.estimates["standardized_direct"]
    error_covariance = fit.estimates["standardized_error"]
    causes = [structure.causes_of(index) for index in range(len(names))]
    both_ways = structure.two_headed + [(other, one) for one, other in structure.two_headed]
    partners = [[other for one, other in both_ways if one == index] for index in range(len(names))]

    def extend(parts: list[tuple[Chains, str, float]], end: int) -> Chains:
        """Lengthens chains to `end`. Each part has some chains, and the arrow that they take with its coefficient."""
        candidates = ((chain, arrow, value) for found, arrow, value in parts for chain in found.strongest)
        strongest = heapq.nlargest(most, candidates, key=lambda each: abs(each[0].product * each[2]))
        return Chains(
            [chain.then(arrow, names[end], value) for chain, arrow, value in strongest],
            sum(found.number for found, _, _ in parts),
            sum(found.total * value for found, _, value in parts),
        )

    @cache
    def backward(start: int, end: int) -> Chains:
        """The chains that only go against the arrows."""
        if start == end:
            return Chains([Chain((names[start],), 1.0)], 1, 1.0)
        effects = [to for to in range(end + 1, start + 1) if end in causes[to]]
        return extend([(backward(start, to), "←", float(direct[to, end])) for to in effects], end)

    @cache
    def between(start: int, end: int) -> Chains:
        if start == end:
            return backward(start, end)
        if start > end:
            found = between(end, start)
            return found._replace(strongest=[chain.reversed() for chain in found.strongest])
        # `end` comes later, so it is no cause of `start`: every chain arrives at it by an arrowhead.
        parts = [(between(start, cause), "→", float(direct[end, cause])) for cause in causes[end]]
        parts += [(backward(start, other), "↔", float(error_covariance[end, other])) for other in partners[end]]
        return extend(parts, end)

    return between
