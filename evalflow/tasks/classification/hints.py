"""From the columns that look like predicted classes to models, and the first gates on labels."""

import re
from dataclasses import dataclass, field

import polars as pl

from evalflow.data.labels import in_order
from evalflow.data.profile import ColumnProfile, are_shares
from evalflow.data.vocabulary import says, stem_of
from evalflow.errors import ConfigError, listing
from evalflow.tasks.classification.layouts import PLACEHOLDER
from evalflow.tasks.hints import Floor, FoundColumns, Margin, Model, sql_name, sql_text

# Kappa is 0 for any constant or random labels, whichever classes a day has.
FLOOR_OF_LABELS = Floor("cohen_kappa", guessing=0, perfect=1, holds_in_slices=True)
MARGIN_OF_LABELS = Margin("balanced_accuracy", 0.01)
MARGIN_OF_PROBABILITIES = Margin("log_loss", 0.02, is_relative=True)


@dataclass
class ClassOutputs:
    """The models that have a number for each class, and the columns that are left."""

    models: dict[str, Model]
    labels: list[ColumnProfile]
    scores: list[ColumnProfile]  # with one number in a row
    used: list[ColumnProfile] = field(default_factory=list)
    derived: dict[str, str] = field(default_factory=dict)

    def label_beside(self, score: ColumnProfile) -> ColumnProfile | None:
        """The same model's predicted label, which is then no model of its own."""
        label = _partner(score.name, len(self.scores), self.labels)
        if label:
            self.labels.remove(label)
        return label


def class_outputs(target: ColumnProfile, found: FoundColumns) -> ClassOutputs:
    single = [column for column in found.predictions if not column.is_list]
    labels = [column for column in single if _holds_labels(column, target)]
    outputs = ClassOutputs({}, labels, [column for column in single if column not in labels])
    for pattern, group in found.class_columns.items():
        name = pattern.replace(PLACEHOLDER, "").strip(" ._-") if len(found.class_columns) > 1 else ""
        outputs.models[name or "model"] = _of_columns(pattern, group, found)
    for column in found.predictions:
        if column.lists_numbers:
            outputs.models[column.name] = _of_list(column, target, found, outputs)
    for name, model in list(outputs.models.items()):
        twins = [other for other in outputs.models if other != name and stem_of(other) == stem_of(name)]
        if "logits" in model and any("probabilities" in outputs.models[twin] for twin in twins):
            del outputs.models[name]
    # Beside a number for each class, a model's label and its top score say nothing more.
    for name in outputs.models:
        for rest in outputs.labels, outputs.scores:
            if partner := _partner(name, len(outputs.models), rest):
                rest.remove(partner)
    for column in outputs.labels:
        outputs.derived |= _respelling(column, target)
    return outputs


def _partner(name: str, models: int, columns: list[ColumnProfile]) -> ColumnProfile | None:
    """The column that belongs to the same model as `name`."""
    alike = [column for column in columns if stem_of(column.name) == stem_of(name)]
    if len(alike) == 1:
        return alike[0]
    is_only_pair = models == len(columns) == 1 and not (stem_of(name) and stem_of(columns[0].name))
    return columns[0] if is_only_pair and not columns[0].says("incumbent", "newcomer") else None


def _holds_labels(column: ColumnProfile, target: ColumnProfile) -> bool:
    if not column.is_number:
        return True
    return column.may_be_classes and (target.distinct > 2 or column.labels <= target.labels | {"0", "1"})


def _respelling(column: ColumnProfile, target: ColumnProfile) -> dict[str, str]:
    """For LABEL_1 beside 1, or POSITIVE beside positive."""
    spelled = {label.casefold(): label for label in target.labels}
    meant = {
        label: spelled.get(label.removeprefix("LABEL_").casefold()) for label in sorted(column.labels - target.labels)
    }
    cases = [f"WHEN {sql_text(label)} THEN {sql_text(right)}" for label, right in meant.items() if right]
    name = sql_name(column.name)
    return {column.name: f"CASE {name} {' '.join(cases)} ELSE {name} END"} if cases else {}


def _of_columns(pattern: str, group: dict[str, ColumnProfile], found: FoundColumns) -> Model:
    form = "logits" if says(pattern, "logits") else "probabilities"
    fits = re.compile(".+".join(map(re.escape, pattern.split(PLACEHOLDER))))
    is_exact = all(column.name == pattern.replace(PLACEHOLDER, label) for label, column in group.items())
    has_strays = any(fits.fullmatch(column.name) for column in (*found.predictions, *found.others))
    if is_exact and not has_strays and pattern != PLACEHOLDER:
        return {form: pattern}
    return {form: {label: column.name for label, column in group.items()}}


def _of_list(column: ColumnProfile, target: ColumnProfile, found: FoundColumns, outputs: ClassOutputs) -> Model:
    lists = column.sample.struct.field("values") if column.is_records else column.sample
    lists = lists.drop_nulls().cast(pl.List(pl.Float64))
    items = lists.explode()
    is_unit = are_shares(lists.list.sum().to_numpy()) or bool(items.is_between(0, 1).all())
    model: dict[str, object] = {"probabilities" if is_unit else "logits": column.name}
    if column.is_records:
        return model
    own = [each for each in found.others if each.is_list and each.labels >= target.labels]
    if classes := (own[0] if len(own) == 1 else _partner(column.name, 0, own)):
        outputs.used.append(classes)
        return model | {"classes": classes.name}
    if own:
        raise ConfigError(
            f"It is not clear which of {listing(each.name for each in own)} lists the classes of {column.name!r}. "
            "Give the two columns one suffix, as in `scores_new` and `labels_new`."
        )
    are_places = target.is_number and target.low >= 0 and target.high < len(lists[0])
    return model if are_places else model | {"classes": in_order(target.labels)}  # scikit-learn's order
