"""Looks for a model among the columns that were left out. Without its candidate, a run would pass on the baseline."""

from evalflow.data.profile import ColumnProfile
from evalflow.data.vocabulary import is_all_known, says, words_of
from evalflow.errors import ConfigError, DataError, listing
from evalflow.starter import roles
from evalflow.starter.survey import Survey
from evalflow.tasks.hints import FoundColumns, Plan


def on_unjudged_columns(survey: Survey, found: FoundColumns, plan: Plan, *, is_long: bool) -> list[str]:
    """Stops where a candidate seems to be lost. Where one only might be, gives a note."""
    if found.choices.model or found.choices.score:
        return []
    grouped = [column for group in found.class_columns.values() for column in group.values()]
    judged = [*found.predictions, *grouped, *plan.used]
    unused = [column for column in found.others if column not in judged and not roles.is_bookkeeping(column)]
    unused = [column for column in unused if not column.says("diagnostic", "lower", "upper")]
    _refuse_broken_outputs(survey, judged, unused, option="--model" if found.target else "--score")
    if is_long or not (found.target and plan.models):
        return []
    alike = [column for column in unused if any(_has_values_like(column, output) for output in judged)]
    names = listing(repr(column.name) for column in alike)
    if alike and all(says(name, "incumbent", "yardstick") and not says(name, "newcomer") for name in plan.models):
        raise ConfigError(
            f"Only {listing(map(repr, plan.models))} looks like a prediction, and is named as a baseline. A candidate "
            f"may be among {names}. Name each column to judge with --model."
        )
    if shares := listing(repr(column.name) for column in alike if column.is_probability):
        return [f"Not judged, though between 0 and 1: {shares}. If one is a model's, name each model with --model."]
    return []


def _has_values_like(column: ColumnProfile, output: ColumnProfile) -> bool:
    if output.may_be_classes and not output.is_number:
        return column.may_be_classes and column.labels <= output.labels
    return column.is_probability if output.is_probability else column.is_fractional


def _refuse_broken_outputs(
    survey: Survey, judged: list[ColumnProfile], unused: list[ColumnProfile], option: str
) -> None:
    faults = dict.fromkeys((*survey.blank, *survey.unreadable), "has no values")
    suspects = [name for name in faults if _is_named_as_output(name)]
    faults |= {column.name: "its values are not like a prediction" for column in unused}
    suspects += [name for name in faults if any(_is_successor(name, output.name) for output in judged)]
    if suspects:
        name = suspects[0]
        raise survey.unreadable.get(name) or DataError(
            f"{name!r} is named as a model's output, but {faults[name]}. Mend it, or name each column to judge "
            f"with {option}."
        )


def _is_named_as_output(name: str) -> bool:
    is_named = says(name, "prediction", "algorithm") or (says(name, "score") and is_all_known(name))
    return is_named and not says(name, "diagnostic", "lower", "upper", "id", "time")


def _is_successor(name: str, other: str) -> bool:
    """As `score_new` is of `score_old` and of `score`, and `correct_v2` of `correct_v1`."""
    own = set(words_of(name)) - set(words_of(other)) - {"v"}
    lacking = set(words_of(other)) - set(words_of(name))
    is_other_model = all(word.isdigit() or says(word, "incumbent", "yardstick") for word in lacking)
    shared = set(words_of(name)) & set(words_of(other))
    return bool(own and shared) and is_other_model and all(word.isdigit() or says(word, "newcomer") for word in own)
