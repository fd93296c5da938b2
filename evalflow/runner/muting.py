"""`report.mute`: which findings the reports are not to spell out."""

from collections.abc import Collection

from evalflow.errors import did_you_mean
from evalflow.result.records import Evaluation, Finding

_NOTHING_MUTED = "nothing_muted"


def mute_findings(evaluations: list[Evaluation], codes: Collection[str]) -> None:
    """Any task may have codes of its own, so a misspelt one shows only in that it mutes nothing."""
    findings = [finding for each in evaluations for finding in each.findings]
    for finding in findings:
        finding.muted = finding.code in codes
    if _NOTHING_MUTED in codes:
        return
    found = [finding.code for finding in findings]
    unmuted = [code for code in found if code not in codes]
    for code in dict.fromkeys(codes):
        if code not in found:
            message = f"`report.mute` lists {code!r}, and no finding of this run has that code."
            evaluations[0].findings.append(Finding(_NOTHING_MUTED, f"{message} {did_you_mean(code, unmuted)}".strip()))
