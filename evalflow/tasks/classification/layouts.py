"""A value for each class, in a column each or in one column of lists: finding the columns, and their classes."""

import re
from collections.abc import Collection, Iterable

import polars as pl

from evalflow.data.checks import Check
from evalflow.data.inputs import Input
from evalflow.data.table import LazyTable
from evalflow.errors import DataError, listing
from evalflow.spec.sections import EvaluationSpec

PLACEHOLDER = "{class}"


def columns_fitting(pattern: str, dataset: str | None, spec: EvaluationSpec, columns: list[str]) -> dict[str, str]:
    """By class, those of a dataset's columns that fit the pattern and have no other use in the config."""

    def fits(pattern: str, column: str, case: re.RegexFlag) -> re.Match[str] | None:
        return re.fullmatch("(.+)".join(map(re.escape, pattern.split(PLACEHOLDER, 1))), column, re.DOTALL | case)

    used = _named_in(dataset, spec)
    if not (spec.target and pattern == spec.target.column):  # rows may well be sliced by one of their own tags
        used |= {name for slicing in spec.slices for name in slicing.names}
    narrower = [each for each in used if PLACEHOLDER in each and len(each) > len(pattern)]
    for case in re.NOFLAG, re.IGNORECASE:
        free = [name for name in columns if name not in used and not any(fits(each, name, case) for each in narrower)]
        if found := {match[1]: name for name in free if (match := fits(pattern, name, case))}:
            return found
    raise DataError(f"No column fits the pattern {pattern!r}. The columns are {listing(columns, most=12)}.")


def _named_in(dataset: str | None, spec: EvaluationSpec) -> set[str]:
    """The columns and patterns that the config gives a role."""
    named = {spec.weight, spec.frequency, spec.cluster, spec.time, *spec.id}
    if spec.target:
        named |= set(spec.target.key)
        if spec.target.dataset == dataset or PLACEHOLDER not in spec.target.column:
            named.add(spec.target.column)
    for model in spec.models.values():
        if model.joined_dataset == dataset:
            named |= set(model.columns.values())
    return set(filter(None, named))


def spelled_as(labels: Collection[str], classes: Iterable[str]) -> tuple[str, ...]:
    """Classes that come from column names, which match the labels in any letter case."""
    spelled = {label.casefold(): label for label in labels} | {label: label for label in labels}
    return tuple(spelled.get(each) or spelled.get(each.casefold(), each) for each in classes)


def classes_of_list(column: Input, listed: tuple[str, ...], table: LazyTable) -> tuple[str, ...]:
    """The class at each place of a list: as `listed` in the config, or else 0, 1, 2 and so on."""
    dtype = table.schema[column.name]
    if isinstance(dtype, pl.Array):
        width = dtype.size
    elif listed:  # `as_array` checks every row
        return listed
    else:
        (lengths,) = table.ask(lambda part: part.select(column.values.list.len()).drop_nulls().head(1))
        width = lengths.item(0, 0) if len(lengths) else 1
    if listed and width != len(listed):
        raise DataError(f"{column.subject} has {width} numbers in a row, but `classes` lists {len(listed)}.")
    return listed or tuple(map(str, range(width)))


def as_array(column: Input, width: int, schema: pl.Schema, checks: list[Check]) -> pl.Expr:
    """The lists with a fixed width. The rule that each has it is added to `checks`."""
    if isinstance(schema[column.name], pl.Array):
        return column.values
    length = column.values.list.len()
    fault = f"does not have {width} numbers"
    checks.append(Check(length != width, column.subject, fault, "Give one for each class.", length))
    return pl.when(length == width).then(column.values).list.to_array(width)


def refuse_single_numbers(column: Input, model: str, form: str, schema: pl.Schema) -> None:
    if not schema[column.name].is_nested():
        raise DataError(
            f"{column.subject} holds one number in a row, but model {model!r} needs a list with one for each "
            f'class. For a column for each class, write `{form}: "p_{PLACEHOLDER}"`.'
        )
