"""Checks of slicings, in an evaluation or in a gate."""

from evalflow.spec.scope import Scope
from evalflow.spec.sections import SlicingSpec


def check_slicings(slicings: list[SlicingSpec], scope: Scope) -> None:
    seen: set[frozenset[str]] = set()
    for index, slicing in enumerate(slicings):
        names = frozenset(slicing.names)
        if len(names) < len(slicing.names):
            scope.report("A column cannot be crossed with itself. Name it once.", index)
        elif names in seen:
            scope.report(
                f"There is already a slicing by {' and '.join(slicing.names)}. Remove one; to cut a column in two "
                "ways, copy it under the dataset's `columns`.",
                index,
            )
        seen.add(names)
        for position, part in enumerate(slicing.columns):
            if part.bins and part.every:
                scope.report("`bins` are for numbers and `every` is for times. Keep one.", index, position, "every")
            elif len(cuts := part.cuts) > 1:
                scope.report(f"`{cuts[0]}` and `{cuts[1]}` are two ways to cut. Keep one.", index, position, cuts[1])
