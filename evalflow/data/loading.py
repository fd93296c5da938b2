"""From an evaluation's config to its checked rows."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import polars as pl

from evalflow.core.columns import (
    CLUSTER,
    FREQUENCY,
    NO_PREDICTION,
    NO_TARGET,
    ROW,
    TARGET,
    is_model_column,
    model_of_column,
)
from evalflow.core.shares import exceeds
from evalflow.core.wording import percent
from evalflow.data.checks import Check, enforce, finite, present
from evalflow.data.design import design_inputs, encode_design, without_empty_rows
from evalflow.data.inputs import Input, Opened
from evalflow.data.rows import RoleColumns, Rows, counted_rows
from evalflow.data.table import Answers, LazyTable, Question, bytes_of_row
from evalflow.errors import DataError, NotArrivedError, plural
from evalflow.spec.sections import EvaluationSpec

# Up to these many bytes, columns are read once and kept. A plain scan is cheap to repeat; one of wide rows is not.
_KEPT_IF_PLAIN = 64 << 20
_KEPT_IF_COSTLY = 1 << 30
_WIDE = 16  # columns
_MOST_COUNTED = 10**15  # rows; floats count exactly up to here
_SMALLEST_SCALE = 1e-70  # variances of squared errors take fourth powers, and floats end near 1e-308


class NeededColumns(NamedTuple):
    """All that an evaluation reads."""

    of_task: list[Input]  # the target and the models' outputs
    of_design: list[Input]
    # These come along as they are, under the key's name. The target's name means the target, wherever that lies.
    passed_on: dict[str, Input]
    required: list[Input]  # those of them that must hold a number in every row

    @classmethod
    def of(
        cls, spec: EvaluationSpec, of_task: list[Input], passed_on: Iterable[Input], required: Sequence[Input] = ()
    ) -> "NeededColumns":
        def located(column: Input) -> Input:
            target = spec.target
            return column._replace(dataset=target.dataset) if target and column.column == target.column else column

        by_name = {each.name: located(each) for each in (*passed_on, *required)}
        return cls(of_task, list(design_inputs(spec).values()), by_name, [located(each) for each in required])

    @property
    def inputs(self) -> list[Input]:
        return [*self.of_task, *self.of_design, *self.passed_on.values()]


def load_rows(
    spec: EvaluationSpec,
    needed: NeededColumns,
    opened: Opened,
    role_columns: Callable[[LazyTable], RoleColumns],
    excuses_blank_targets: Callable[[float], bool] | None = None,
) -> Rows:
    """`role_columns` is the task's part: what the columns that were read mean.

    Where rows may await their target, the last argument says whether such a share of them may, whatever `max_missing`.
    """
    table = without_empty_rows(_kept_if_small(opened, needed.inputs), spec)
    table = table.knowing(_of_this_design(opened.table.answers, spec))

    roles = role_columns(table)
    for column in needed.required:
        roles.checks += [present(column, "value"), finite(column)]
    encode_design(roles, spec, table.schema)
    cluster_name = spec.cluster or roles.cluster_name
    if spec.target and opened.shared_key is not None and not spec.cluster:  # rows with one outcome are not independent
        roles.columns[CLUSTER] = opened.shared_key
        cluster_name = ", ".join(spec.target.key)
    count, missing, ranges = _survey(roles, table, opened.locate)
    if not count:
        amounts = [key for key in ("weight", "frequency", "exposure") if getattr(spec, key)]
        and_counts = f" and has a {' and '.join(amounts)} above 0" if amounts else ""
        cause = f"has no row that passes its filter{and_counts}" if opened.rows else "has no rows"
        raise NotArrivedError(
            f"Dataset {spec.dataset!r} {cause}, so there is nothing to evaluate. Check the file and `filter`."
        )
    if spec.models and not roles.classes:
        _refuse_tiny_numbers(ranges, spec)

    columns = [values.alias(name) for name, values in roles.columns.items()]
    is_excused = bool(missing["target"] and excuses_blank_targets and excuses_blank_targets(missing["target"] / count))
    if missing["any"]:
        for role, name, absent in (
            ("target", NO_TARGET, roles.no_target),
            ("prediction", NO_PREDICTION, roles.no_prediction),
        ):
            allowed = 1.0 if role == "target" and is_excused else getattr(spec.max_missing, role)
            _enforce_missing(role, absent, missing[role], count, allowed, table, opened.locate)
            columns.append(_any(absent.values()).alias(name))
        if missing["prediction" if is_excused else "any"] == count:
            raise DataError(
                f"Every row of dataset {spec.dataset!r} lacks its target or a prediction. Check the columns."
            )
    everything = table.select(ROW, *columns, *(each.values.alias(name) for name, each in needed.passed_on.items()))
    as_they_were = frozenset(name for name, each in needed.passed_on.items() if name == each.name)
    rows = Rows(
        everything=everything.knowing(table.answers and table.answers._replace(columns=as_they_were)),
        count=count - missing["any"],
        dropped=missing["any"],
        source_rows=opened.rows,
        locate=opened.locate,
        classes=roles.classes,
        class_positions=roles.class_positions,
        ranges=ranges,
        cluster_name=cluster_name,
        unused_labels=opened.unused_labels,
        unlabelled=missing["any"] - missing["prediction"] if excuses_blank_targets else 0,
        findings=opened.findings,
    )
    return rows if rows.count else rows.regardless_of_target()


def _of_this_design(answers: Answers | None, spec: EvaluationSpec) -> Answers | None:
    """Which rows are empty depends on the design, so answers are shared only between evaluations of one."""
    if answers is None:
        return None
    total = (spec.target.column, spec.target.dataset) if spec.exposure and spec.target else None
    return answers._replace(known=answers.known.setdefault((spec.weight, spec.frequency, spec.exposure, total), {}))


def _kept_if_small(opened: Opened, inputs: list[Input]) -> LazyTable:
    schema = opened.table.schema
    size = opened.rows * bytes_of_row(schema)
    read_by_themselves = {each.name for each in inputs if each.kind == "any"}
    read_together = [dtype for name, dtype in schema.items() if name not in read_by_themselves]
    costly = len(read_together) > _WIDE or any(dtype.is_nested() for dtype in read_together)
    if opened.table.workers.remote:
        size //= len(opened.table.parts)
    return opened.table.in_memory() if size <= (_KEPT_IF_COSTLY if costly else _KEPT_IF_PLAIN) else opened.table


def _any(conditions: Iterable[pl.Expr]) -> pl.Expr:
    return pl.any_horizontal(list(conditions) or [pl.lit(False)])


def _survey(
    roles: RoleColumns, table: LazyTable, locate: Callable[[int], str]
) -> tuple[int, dict[str, int], dict[str, tuple[float, float]]]:
    """Enforces the checks. Gives the number of rows, how many lack which value, and the range of each number."""
    types = pl.LazyFrame(schema=table.schema).select(**roles.columns).collect_schema()
    numbers = {name: values for name, values in roles.columns.items() if types[name] == pl.Float64}
    no_target = _any(roles.no_target.values())
    no_prediction = _any(roles.no_prediction.values())
    counts = {"target": no_target, "prediction": no_prediction, "any": no_target | no_prediction}
    frequency = roles.columns.get(FREQUENCY)
    aggregates = [
        *(counted_rows(frequency, where).alias(name) for name, where in {"rows": None, **counts}.items()),
        *(check.broken.any().alias(f"check {index}") for index, check in enumerate(roles.checks)),
        *(values.min().alias(f"min {name}") for name, values in numbers.items()),
        *(values.max().alias(f"max {name}") for name, values in numbers.items()),
    ]
    (found,) = table.ask_once(Question(lambda part: part.select(aggregates), "survey", aggregates))
    enforce(roles.checks, [found[f"check {index}"].any() for index in range(len(roles.checks))], table, locate)
    if found["rows"].has_nulls() or found["rows"].cast(pl.Float64).sum() > _MOST_COUNTED:
        raise DataError(f"The frequencies add up to more than {_MOST_COUNTED:.0e} rows. Check the `frequency` column.")
    ranges = {name: (found[f"min {name}"].min(), found[f"max {name}"].max()) for name in numbers}
    return int(found["rows"].sum()), {name: int(found[name].sum()) for name in counts}, ranges  # type: ignore[return-value]


def _refuse_tiny_numbers(ranges: dict[str, tuple[float, float]], spec: EvaluationSpec) -> None:
    """Their squares would round to 0, and so would the model's error."""
    for name, (lowest, highest) in ranges.items():
        is_measured = name == TARGET or is_model_column(name)
        if is_measured and lowest is not None and 0 < max(abs(lowest), abs(highest)) < _SMALLEST_SCALE:
            whose = "The target" if name == TARGET else f"Model {model_of_column(name)!r}"
            raise DataError(
                f"{whose} has no number larger than {_SMALLEST_SCALE:g} in dataset {spec.dataset!r}, which is too "
                "small to square. Rescale the target and the predictions under the dataset's `columns`."
            )


def _enforce_missing(
    role: str,
    absent: dict[str, pl.Expr],
    count: int,
    rows: int,
    allowed: float,
    table: LazyTable,
    locate: Callable[[int], str],
) -> None:
    if not exceeds(count, rows, allowed):
        return
    found = [Check(where, subject, "has no value", "").explain(table, locate) for subject, where in absent.items()]
    raise DataError(
        "".join(filter(None, found)) + f"So {percent(count / rows)} of the {plural(table.unit)} lack a {role}, and "
        f"{percent(allowed)} may. Fill in the values, or allow more with `max_missing: {{{role}: ...}}`."
    )
