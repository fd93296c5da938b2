"""What the report says of the thresholds that rules chose."""

from collections.abc import Iterator, Mapping

from evalflow.core.wording import number, percent
from evalflow.engine.roles import Tuning
from evalflow.errors import listing
from evalflow.result.figures import Table
from evalflow.result.records import Finding
from evalflow.tasks.binary.keys import BinarySpec


def rule_table(tunings: Mapping[str, Tuning], spec: BinarySpec) -> Table | None:
    if not tunings:
        return None
    where = f"the reference, {spec.reference}" if spec.reference else "the evaluated rows"
    return Table(
        title="Thresholds by rule",
        caption=f"Each was chosen on {where}. The last column is what it reaches there.",
        section="Operating points",
        columns=["model", "rule", "threshold", "reached"],
        rows=[[model, str(spec.threshold_of(model)), each.threshold, each.reached] for model, each in tunings.items()],
    )


def on_ties(tunings: Mapping[str, Tuning], spec: BinarySpec) -> Iterator[Finding]:
    for model, each in tunings.items():
        if each.tie and each.tie.is_far:
            message = (
                f"Tied scores keep {model} far from its rule, {spec.threshold_of(model)}. The threshold "
                f"{number(each.threshold)} reaches {percent(each.reached)}, and the next one "
                f"{percent(each.tie.reached_across)}. No comparison passes by that difference."
            )
            yield Finding("rule_missed", message, model, prominent=True)


def on_different_rates(tunings: Mapping[str, Tuning]) -> Iterator[Finding]:
    apart = {model: each.apart for model, each in tunings.items() if each.apart}
    for rule in dict.fromkeys(each.rule for each in apart.values()):
        reached = (f"{percent(each.reached)} for {model}" for model, each in apart.items() if each.rule == rule)
        message = (
            f"The thresholds meet {rule} on the reference, but on the evaluated rows they reach "
            f"{listing(reached, most=10)}. No comparison passes by that difference."
        )
        yield Finding("rates_apart", message, prominent=True)
