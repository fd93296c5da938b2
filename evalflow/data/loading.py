"""From an evaluation's config to its checked rows."""

from collections.abc import Callable, Iterable
from functools import cache

import polars as pl

from evalflow.config.model import EvaluationSpec
from evalflow.context import Context
from evalflow.data import sources
from evalflow.data.checks import Check, enforce, finite, present
from evalflow.data.dataset import ROW
from evalflow.data.design import design_inputs, encode_design, without_empty_rows
from evalflow.data.inputs import Input, Opened, open_joined
from evalflow.data.rows import CLUSTER, FREQUENCY, NO_PREDICTION, NO_TARGET, TARGET, TIME, Encoding, Rows, counted_rows
from evalflow.data.table import Table
from evalflow.errors import DataError
from evalflow.result.wording import percent
from evalflow.shares import exceeds
from evalflow.tasks.task import ColumnLister, Task

# Up to these many bytes, columns are read once and kept. A plain scan is cheap to repeat; a join or wide rows are not.
_KEPT_IF_PLAIN, _KEPT_IF_COSTLY = 64 << 20, 1 << 30
_WIDE = 16
_MOST_COUNTED = 10**15  # rows; floats count exactly up to here
_SMALLEST_SCALE = 1e-70  # variances of squared errors take fourth powers, and floats end near 1e-308


def column_lister(spec: EvaluationSpec, context: Context, expected: Iterable[Input] = ()) -> ColumnLister:
    """The target and the other `expected` columns help to find a header below title rows."""
    known = [*expected, *([Input(spec.target.column, "text", spec.target.dataset)] if spec.target else [])]

    @cache
    def columns_of(dataset: str | None) -> list[str]:
        name, own = dataset or spec.dataset, dict.fromkeys(each.column for each in known if each.dataset == dataset)
        return sources.column_names(name, context.config.datasets[name], frame=context.frames.get(name), expected=own)

    return columns_of


def at_home(column: Input, spec: EvaluationSpec) -> Input:
    """The target's name means the target, also where that is looked up in another dataset."""
    target = spec.target
    return column._replace(dataset=target.dataset) if target and column.column == target.column else column


def load_rows(
    spec: EvaluationSpec, task: Task, context: Context, carried: Iterable[Input], required: Iterable[Input]
) -> Rows:
    """`carried` columns come along under their own names; `required` ones too, and must hold a number in every row."""
    columns_of, design, required = column_lister(spec, context), design_inputs(spec), list(required)
    origins = {each.name: at_home(each, spec) for each in (*carried, *required)}
    opened = open_joined(spec, [*task.inputs(spec, columns_of), *design.values(), *origins.values()], context)
    table = without_empty_rows(_kept_if_small(opened), spec)

    encoding = task.encode(spec, columns_of, table)
    for column in (origins[each.name] for each in required):
        encoding.checks += [present(column, "value"), finite(column)]
    encode_design(encoding, spec, table.schema)
    if task.ordered:
        encoding.columns.setdefault(TIME, pl.col(ROW))
    if opened.shared_key is not None:  # rows with one outcome are not independent
        encoding.columns.setdefault(CLUSTER, opened.shared_key)
    count, missing, ranges = _survey(encoding, table, opened.locate)
    if not count:
        amounts = [key for key in ("weight", "frequency", "exposure") if getattr(spec, key)]
        weighty = f" and has a {' and '.join(amounts)} above 0" if amounts else ""
        cause = f"has no row that passes its filter{weighty}" if opened.rows else "has no rows"
        raise DataError(
            f"Dataset {spec.dataset!r} {cause}, so there is nothing to evaluate. Check the file and `filter`."
        )
    if spec.models and not encoding.classes:
        _refuse_tiny_numbers(ranges, spec)

    columns = [values.alias(name) for name, values in encoding.columns.items()]
    if missing["any"]:
        for role, name, absent in (
            ("target", NO_TARGET, encoding.no_target),
            ("prediction", NO_PREDICTION, encoding.no_prediction),
        ):
            _enforce_missing(role, absent, missing[role], count, getattr(spec.max_missing, role), table, opened.locate)
            columns.append(_any(absent.values()).alias(name))
        if missing["any"] == count:
            raise DataError(
                f"Every row of dataset {spec.dataset!r} lacks its target or a prediction. Check the columns."
            )
    return Rows(
        everything=table.select(ROW, *columns, *(each.values.alias(name) for name, each in origins.items())),
        count=count - missing["any"],
        dropped=missing["any"],
        source_rows=opened.rows,
        locate=opened.locate,
        classes=encoding.classes,
        class_positions=encoding.class_positions,
        ranges=ranges,
        unused_labels=opened.unused_labels,
    )


def _kept_if_small(opened: Opened) -> Table:
    schema = opened.table.schema
    size = opened.rows * sum(_bytes_of(dtype) for dtype in schema.values())
    costly = len(schema) > _WIDE or any("/" in name.partition(":")[0] or schema[name].is_nested() for name in schema)
    if opened.table.workers.remote:
        size //= len(opened.table.parts)
    return opened.table.in_memory() if size <= (_KEPT_IF_COSTLY if costly else _KEPT_IF_PLAIN) else opened.table


def _bytes_of(dtype: pl.DataType) -> int:
    if isinstance(dtype, pl.Array):
        return dtype.size * _bytes_of(dtype.inner)  # type: ignore[arg-type]
    return {pl.Float32: 4, pl.Categorical: 4, pl.String: 16, pl.List: 4000}.get(type(dtype), 8)


def _any(conditions: Iterable[pl.Expr]) -> pl.Expr:
    return pl.any_horizontal(list(conditions) or [pl.lit(False)])


def _survey(
    encoding: Encoding, table: Table, locate: Callable[[int], str]
) -> tuple[int, dict[str, int], dict[str, tuple[float, float]]]:
    """Enforces the checks. Gives the number of rows, how many lack which value, and the range of each number."""
    types = pl.LazyFrame(schema=table.schema).select(**encoding.columns).collect_schema()
    numbers = {name: values for name, values in encoding.columns.items() if types[name] == pl.Float64}
    no_target, no_prediction = _any(encoding.no_target.values()), _any(encoding.no_prediction.values())
    counts = {"target": no_target, "prediction": no_prediction, "any": no_target | no_prediction}
    frequency = encoding.columns.get(FREQUENCY)
    aggregates = [
        *(counted_rows(frequency, where).alias(name) for name, where in {"rows": None, **counts}.items()),
        *(check.broken.any().alias(f"check {index}") for index, check in enumerate(encoding.checks)),
        *(values.min().alias(f"min {name}") for name, values in numbers.items()),
        *(values.max().alias(f"max {name}") for name, values in numbers.items()),
    ]
    (found,) = table.ask(lambda part: part.select(aggregates))
    enforce(encoding.checks, [found[f"check {index}"].any() for index in range(len(encoding.checks))], table, locate)
    if found["rows"].has_nulls() or found["rows"].cast(pl.Float64).sum() > _MOST_COUNTED:
        raise DataError(f"The frequencies add up to more than {_MOST_COUNTED:.0e} rows. Check the `frequency` column.")
    ranges = {name: (found[f"min {name}"].min(), found[f"max {name}"].max()) for name in numbers}
    return int(found["rows"].sum()), {name: int(found[name].sum()) for name in counts}, ranges  # type: ignore[return-value]


def _refuse_tiny_numbers(ranges: dict[str, tuple[float, float]], spec: EvaluationSpec) -> None:
    """Their squares would round to 0, and so would the model's error."""
    for name, (lowest, highest) in ranges.items():
        is_measured = name == TARGET or name.startswith("model:")
        if is_measured and lowest is not None and 0 < max(abs(lowest), abs(highest)) < _SMALLEST_SCALE:
            whose = "The target" if name == TARGET else f"Model {name.removeprefix('model:').rpartition(':')[0]!r}"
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
    table: Table,
    locate: Callable[[int], str],
) -> None:
    if not exceeds(count, rows, allowed):
        return
    found = [Check(where, subject, "has no value", "").explain(table, locate) for subject, where in absent.items()]
    raise DataError(
        "".join(filter(None, found)) + f"So {percent(count / rows)} of the rows lack a {role}, and {percent(allowed)} "
        f"may. Fill in the values, or allow more with `max_missing: {{{role}: ...}}`."
    )
