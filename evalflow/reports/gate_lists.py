"""How much of each gate the HTML report spells out. Every check that did not pass is at least named."""

import re
from collections import defaultdict
from typing import NamedTuple

from evalflow.errors import counted, plural
from evalflow.reports.checks import is_unproved, place, reading, tally
from evalflow.reports.digits import EvenDigits
from evalflow.reports.tables import Cell, Grid
from evalflow.reports.text import clip
from evalflow.reports.verdict import GateOutcome
from evalflow.result.records import Verdict

# A few breaches are open at once, so that the first screen stays readable. The rest are folded.
_OPEN_CHECKS = 3  # of one gate
_ALL_OPEN_CHECKS = 9
_FOLDED_IN_FULL = 4  # more become a table
# Limits for the whole report, which keep it to a few megabytes.
_TABLE_ROWS = 2_500  # further checks are only named
_VALUED_NAMES = 10_000  # more are named without their values
_CHARACTERS_FOR_NAMES = 1_200_000

_TOO_FEW = re.compile(r"Skipped: .*, (fewer than .*)\.")
_BEFORE_LAST_SENTENCE = re.compile(r".*\. (?=.)")  # the numbers of one check


class GateListing(NamedTuple):
    gate: GateOutcome
    open: list[Verdict]
    rest: str  # what the fold holds, in words
    folded: list[Verdict]  # in full, if they are few
    table: Grid | None  # otherwise
    named: dict[str, str]  # under headings, the checks that were skipped, and those that the table has no room for
    omitted: int


def list_gates(gates: list[GateOutcome]) -> list[GateListing]:
    breached = sum(bool(gate.breaches) and not gate.is_passed_over for gate in gates)
    most_open = min(max(_ALL_OPEN_CHECKS // max(breached, 1), 1), _OPEN_CHECKS)
    table_rows = fair_share([len(gate.checks) for gate in gates], _TABLE_ROWS)
    not_passed = sum(len(gate.checks) - gate.counts["passed"] for gate in gates)
    names = _Names(with_values=not_passed <= _VALUED_NAMES)
    listings = []
    for gate in gates:
        shown = 0 if gate.is_passed_over else min(len(gate.breaches), most_open)
        rest = sorted(gate.checks[shown:], key=lambda check: check.status == "passed")
        if len(rest) <= _FOLDED_IN_FULL:
            listings.append(GateListing(gate, gate.checks[:shown], tally(rest), rest, None, {}, 0))
            continue
        judged = [check for check in rest if check.status != "skipped"]
        skipped = [check for check in rest if check.status == "skipped"]
        table = _table(judged[:table_rows], gate)
        named = names.of([*judged[table_rows:], *skipped], gate.unit)
        listings.append(GateListing(gate, gate.checks[:shown], tally(rest), [], table, *named))
    return listings


def fair_share(sizes: list[int], room: int) -> int:
    """The most that any may take, if all together are to fit. What the small ones leave goes to the large."""
    for taken, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - taken)
        if size > share:
            return max(share, 1)
        room -= size
    return max(sizes, default=1)


class _Names:
    """Names checks until the report has no more room."""

    def __init__(self, *, with_values: bool) -> None:
        self._with_values = with_values
        self._room = _CHARACTERS_FOR_NAMES

    def of(self, checks: list[Verdict], unit: str) -> tuple[dict[str, str], int]:
        """By heading; and how many are left out."""
        named = defaultdict[str, list[str]](list)
        for check in checks:
            if check.status != "passed" and self._room > 0:
                name = clip(place(check), 100)
                if self._with_values and check.value is not None:
                    name += f" ({reading(check).value})"
                elif self._with_values and check.rows is not None:
                    name += f" ({counted(check.rows, unit)})"
                self._room -= len(name) + 2
                named[_heading(check)].append(name)
        omitted = len(checks) - sum(map(len, named.values()))
        return {heading: "; ".join(each) for heading, each in named.items()}, omitted


def _heading(check: Verdict) -> str:
    """Skipped checks are grouped by their reason."""
    if check.status != "skipped":
        return f"Also {check.status}"
    if too_few := _TOO_FEW.match(check.message):
        return f"Skipped for {too_few[1]}"
    reason = check.message if check.value is None else _BEFORE_LAST_SENTENCE.sub("", check.message)
    return f"Skipped. {reason.rstrip('.')}"


def _table(checks: list[Verdict], gate: GateOutcome) -> Grid:
    measures = " or ".join(dict.fromkeys(reading(check).measure for check in checks if check.kind))
    columns = [Cell("check", kind="label"), Cell(plural(gate.unit)), Cell(measures or "value"), Cell("bound")]
    digits = EvenDigits(check.value for check in checks)
    rows = []
    for check in checks:
        numbers = reading(check, digits)
        rows.append(
            [
                Cell(place(check), _remark(check), "label", status=check.status),
                Cell("–" if check.rows is None else f"{check.rows:,}"),
                Cell(numbers.value, numbers.interval),
                Cell(numbers.bound, kind="words"),
            ]
        )
    return Grid("", "", columns, rows)


def _remark(check: Verdict) -> str:
    """The message, where the numbers do not say why."""
    if check.value is None or check.status == "waived":
        return f"{check.status}: {check.message}"
    if is_unproved(check):
        return "passed, as no breach is shown"
    return "" if check.status == "passed" else check.status
