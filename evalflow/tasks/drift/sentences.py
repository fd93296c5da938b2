"""Says what changed in a column. A level is named only if several rows have it, so no row's own text is ever shown."""

from collections.abc import Collection

import numpy as np

from evalflow.core.wording import number, percent
from evalflow.engine.terms import Array
from evalflow.errors import counted, listing
from evalflow.tasks.drift.distributions import MISSING, Aspect, Distributions, DriftEvidence, OfNumbers

_LEAST_ROWS = 5  # that have a level, for it to be named
_LONGEST_LEVEL = 40  # characters
_NOTABLE_PART = 1 / 3  # of the Hellinger distance; an aspect that makes up less is not mentioned unasked


def shown_levels(found: Distributions) -> dict[int, str]:
    """The levels that may be named, by bin."""
    is_common = np.maximum(found.today.rows_in_each, found.reference.rows_in_each) >= _LEAST_ROWS - 0.01
    labels = enumerate(found.labels or ())
    return {at: label for at, label in labels if is_common[at] and label.isprintable() and len(label) <= _LONGEST_LEVEL}


def what_changed(column: str, found: Distributions, aspects: Collection[Aspect] = ()) -> str:
    """`distance is missing in 30% of rows, against 0%`. Without `aspects`, those that stand out."""
    if found.fault:
        return found.fault
    if not found.has_reference:
        return f"{column} is missing in {percent(found.today.shares[MISSING])} of rows"
    wanted = aspects or _notable_aspects(found)
    clauses = [clause(found) for aspect, clause in _CLAUSES.items() if aspect in wanted]
    return f"{column} {', and '.join(filter(None, clauses)) or 'is distributed as in the reference'}"


def _notable_aspects(found: Distributions) -> set[Aspect]:
    if found.numbers and _has_frozen(found.numbers) and not found.today.weight[MISSING]:
        return {"shape"}
    parts = (np.sqrt(found.today.shares) - np.sqrt(found.reference.shares)) ** 2
    sizes: dict[Aspect, float] = {"missing": parts[MISSING], "unseen": parts[found.is_unseen].sum()}
    sizes["shape"] = parts.sum() - sum(sizes.values())
    tested = found.evidence.aspect if isinstance(found.evidence, DriftEvidence) else None
    if tested and tested != "shape" and sizes[tested] >= _NOTABLE_PART * parts.sum():
        return {tested}  # which takes its rows from the other bins
    notable = {aspect for aspect, size in sizes.items() if size > 0 and size >= _NOTABLE_PART * parts.sum()}
    return notable | {tested} if tested and sizes[tested] > 0 else notable


def _has_frozen(numbers: OfNumbers) -> bool:
    return numbers.today.distinct == 1 and numbers.reference.distinct > 1


def _against(today: float, reference: float) -> str:
    return f"in {percent(today)} of rows, against {percent(reference)}"


def _missing(found: Distributions) -> str:
    return f"is missing {_against(found.today.shares[MISSING], found.reference.shares[MISSING])}"


def _unseen(found: Distributions) -> str:
    shares = found.today.shares * found.is_unseen
    where = f"in {percent(shares.sum())} of rows"
    if not found.reference.present.weight.any():
        return f"has a value {where}, against 0%"
    if numbers := found.numbers:
        infinite = shares[0] + shares[MISSING - 1]
        if infinite and infinite >= shares.sum() / 2:
            return f"is infinite in {percent(infinite)} of rows"
        usual = numbers.reference
        return f"is outside the reference's range ({number(usual.lowest)} to {number(usual.highest)}) {where}"
    new = [at for at in np.argsort(-shares, kind="stable").tolist() if shares[at] > 0]
    shown = shown_levels(found)
    names = [repr(shown[at]) for at in new if at in shown]
    if len(new) == 1 and names:
        return f"has the new level {names[0]} {where}"
    return f"has new levels{f', such as {listing(names[:3])},' if names else ''} {where}"


def _shape(found: Distributions) -> str:
    today = found.today.present
    reference = found.reference.present
    if not (today.weight.any() and reference.weight.any()):
        return ""
    # Shares of the rows that have a value, so that nulls do not look like a shift.
    which = " that have a value" if found.today.weight[MISSING] or found.reference.weight[MISSING] else ""
    if found.numbers:
        return _shift(found.numbers, today.shares, reference.shares, which)
    changes = abs(today.shares - reference.shares)
    if not changes.any():
        return ""
    level = int(changes.argmax())
    if (label := shown_levels(found).get(level)) is None:
        return f"has another mix of its {counted(len(changes), 'level')}"
    return f"is {label!r} in {percent(today.shares[level])} of rows{which}, against {percent(reference.shares[level])}"


def _shift(numbers: OfNumbers, today: Array, reference: Array, which: str) -> str:
    own = numbers.today
    usual = numbers.reference
    if _has_frozen(numbers):
        return f"is always {number(own.lowest)}, against {number(usual.lowest)} to {number(usual.highest)}"
    gaps = np.cumsum(today) - np.cumsum(reference)
    at = int(abs(gaps).argmax())
    medians = own.quantile(50), usual.quantile(50)
    of_medians = f"a median of {number(medians[0], beside=medians[1])}, against {number(medians[1], beside=medians[0])}"
    if abs(gaps[at]) < numbers.largest_gap / 2:
        return (
            f"differs between its deciles, with {counted(own.distinct, 'distinct value')}, against {usual.distinct:,}"
        )
    if not numbers.largest_gap:
        return ""
    edge = float(numbers.edges[at])
    following = float(np.nextafter(edge, np.inf))
    # Some edges lie just below a value, which has the shorter spelling.
    is_below = len(repr(following)) < len(repr(edge))
    if gaps[at] > 0:
        place = f"below {number(following)}" if is_below else f"at most {number(edge)}"
        shares = today[: at + 1].sum(), reference[: at + 1].sum()
    else:
        place = f"at least {number(following)}" if is_below else f"above {number(edge)}"
        shares = today[at + 1 :].sum(), reference[at + 1 :].sum()
    clause = f"is {place} in {percent(round(shares[0], 12))} of rows{which}, against {percent(round(shares[1], 12))}"
    return clause if medians[0] == medians[1] else f"{clause} ({of_medians})"


_CLAUSES = {"missing": _missing, "unseen": _unseen, "shape": _shape}
