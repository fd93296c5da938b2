"""The words that a reader may not know, each explained where it first appears."""

from evalflow.reports.verdict import GateOutcome
from evalflow.result.records import CHANGES

_OF_GATES = {
    "gate": "a rule that must hold; it makes one check on the whole dataset, or one on each slice",
    "slice": "the rows that share a value, such as one region",
    "interval": "the range in which the true value plausibly lies, given that the rows are a sample",
    "margin": "how far the value is from its bound; it is negative on the wrong side",
    "change": "how far the model lies from what it is compared with",
    "picture": "the dot is the value and the line its interval, each check on its own scale; the hatched side of the "
    "nearest bound is not allowed",
    "point": "a gate that is neither strict nor lenient judges the value alone, whatever its interval",
    "strict": "passes only if the whole interval meets the bound",
    "lenient": "fails only if the data show a breach beyond noise",
    "warned": "breached, but set not to block",
    "waived": "breached, but accepted until a date",
    "skipped": "not judged, as there were too few rows or no value",
}


def terms_of_gates(gates: list[GateOutcome]) -> dict[str, str]:
    """Only those that these gates use."""
    used = {"gate", "margin", "picture"}
    for check in (check for gate in gates for check in gate.checks):
        used.add(check.status)
        if check.mode != "point" or check.low is not None:
            used.add(check.mode)
        if check.slice:
            used.add("slice")
        if check.low is not None:
            used.add("interval")
        if check.kind in CHANGES:
            used.add("change")
    return {term: meaning for term, meaning in _OF_GATES.items() if term in used}
