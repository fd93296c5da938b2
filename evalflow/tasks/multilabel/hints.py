"""A first config for tags."""

import re
from collections import defaultdict

import polars as pl

from evalflow.data.profile import ColumnProfile
from evalflow.data.vocabulary import says
from evalflow.tasks.hints import Floor, FoundColumns, Guess, Hints, Margin, Model, Plan

Groups = dict[str, dict[str, ColumnProfile]]  # by prefix, the column of each tag

_OF_OUTPUTS = ("prediction", "score", "algorithm", "incumbent", "newcomer")


def hints(found: FoundColumns) -> Hints | None:
    target = found.target
    if target and target.is_list:
        return Hints(reason="the target has a list in each row", specificity=8, plan=lambda: _of_lists(target, found))
    if found.choices.target:
        return None
    grouped = [column for group in found.class_columns.values() for column in group.values()]
    groups = _groups([*filter(None, [target]), *found.predictions, *grouped, *found.others])
    plans = (_of_columns(prefix, groups) for prefix, group in groups.items() if _is_target(prefix, group))
    plan = next((each for each in plans if each.models), None)
    return Hints(reason="each row has several tags", specificity=8, plan=lambda: plan) if plan else None


def _is_target(prefix: str, group: dict[str, ColumnProfile]) -> bool:
    are_flags = all(column.labels and column.labels <= {"0", "1"} for column in group.values())
    return len(group) > 1 and are_flags and says(prefix, "target", "label") and not says(prefix, "prediction")


def _of_columns(prefix: str, groups: Groups) -> Plan:
    targets = groups[prefix]
    models, used = _of_patterns(set(targets), {other: group for other, group in groups.items() if other != prefix})
    keys = [Guess("target", prefix + "{class}", "a column of 0 and 1 for each tag")]
    return _plan(models, keys, [*used, *targets.values()])


def _groups(columns: list[ColumnProfile]) -> Groups:
    groups: Groups = defaultdict(dict)
    for column in filter(lambda column: column.is_number, columns):
        ends = [mark.end() for mark in re.finditer(r"[_.](?=.)", column.name)]
        is_output = says(column.name, "prediction")
        for end in ends:
            # Beside y_cat, the column y_pred_cat is a model's, and no tag `pred_cat`.
            if not is_output or says(column.name[:end], *_OF_OUTPUTS):
                groups[column.name[:end]][column.name[end:]] = column
    return groups


def _of_patterns(tags: set[str], groups: Groups) -> tuple[dict[str, Model], list[ColumnProfile]]:
    complete = {prefix: list(group.values()) for prefix, group in groups.items() if tags <= set(group)}
    models: dict[str, Model] = {}
    for prefix, columns in complete.items():
        values = pl.concat(column.sample.cast(pl.Float64) for column in columns)
        models[prefix.strip("._")] = {_form(values): prefix + "{class}"}
    return models, [column for columns in complete.values() for column in columns]


def _form(values: pl.Series) -> str:
    if values.drop_nulls().is_in([0.0, 1.0]).all():
        return "label"
    return "probabilities" if values.is_between(0, 1).all() else "score"


def _of_lists(target: ColumnProfile, found: FoundColumns) -> Plan:
    models, used = _of_patterns(set(target.labels), _groups([*found.predictions, *found.others]))
    for column in found.predictions:
        if column.is_records:
            models[column.name] = {_form(column.sample.struct.field("values").explode()): column.name}
        elif column.lists_numbers and (own := [each for each in found.others if each.is_list and each.labels]):
            models[column.name] = {_form(column.sample.explode()): column.name, "classes": own[0].name}
        elif column.is_list:
            form = _form(column.sample.explode().cast(pl.Float64)) if column.lists_numbers else "label"
            models[column.name] = {form: column.name}
    return _plan(models, [], used)


def _plan(models: dict[str, Model], keys: list[Guess], used: list[ColumnProfile]) -> Plan:
    if any("label" in model for model in models.values()):
        floor = Floor("f1_micro", perfect=1)
    else:
        floor = Floor("roc_auc_macro", guessing=0.5, perfect=1)
    margins = [Margin(floor.metric, 0.01)]
    floors = [floor]
    if floor.guessing is not None and not any("score" in model for model in models.values()):
        floors.append(Floor("f1_micro"))  # probabilities on a wrong scale rank as well as ever, and give no tag
    return Plan(models=models, keys=keys, used=used, floors=floors, margins=margins)
