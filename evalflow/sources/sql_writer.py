"""Writes a parsed expression as SQL again, with each column in the type that its place calls for.

Text has no types, so `age > 30` reads numbers and `zip = '010'` reads text.

A value is needed only in the rows that pass its guards: the conditions of the CASE, AND or OR that lead to it. So in
`age <> 'unknown' AND age > 30`, the word is never asked to be a number.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, time
from functools import cache

import polars as pl

from evalflow.core.columns import KEPT
from evalflow.errors import DataError
from evalflow.sources import arithmetic, sql_functions, sql_times, sql_types
from evalflow.sources.column import Column
from evalflow.sources.source_rows import SourceRows
from evalflow.sources.sql_functions import ARGUMENTS, CHOICES, CUTTING_FUNCTIONS, NOW, QUANTIFIERS, REAL_FUNCTIONS
from evalflow.sources.sql_inference import TypeInference
from evalflow.sources.sql_steps import SqlSteps
from evalflow.sources.sql_tree import COMPARISONS, MATCHES, ORDERINGS, SqlNode
from evalflow.sources.sql_types import USUAL_READING, Reading
from evalflow.spec.sections import DatasetSpec

Guards = tuple[str, ...]  # conditions in SQL, none of which is ever null
_EVERY_ROW: Guards = ()
_NO_ROW: Guards = ("FALSE",)
_WHOLE_DAYS = re.compile(r"INTERVAL([\s\d'-]+(YEAR|QUARTER|MONTH|WEEK|DAY)S?)+'?", re.IGNORECASE)


class Writer:
    def __init__(self, rows: SourceRows, columns: Iterable[Column], spec: DatasetSpec) -> None:
        self._columns = {column.name: column for column in columns}
        self._spec = spec
        self._guards = _EVERY_ROW
        self._passes = {_EVERY_ROW: "TRUE"}  # SQL for whether a row passes these guards
        self._written: dict[tuple[SqlNode, Reading | None, Guards], str] = {}
        self._whole_column = cache(self._read_whole_column)
        self.steps = SqlSteps(rows)
        self.types = TypeInference(self._columns, spec, self._computed_dtype)

    def write(self, node: SqlNode, reading: Reading | None = None) -> str:
        """`reading` is what the node's place asks for, if anything."""
        key = (node, reading, self._guards)
        if key not in self._written:
            self._written[key] = self._write(node, reading)
        return self._written[key]

    def _write(self, node: SqlNode, reading: Reading | None) -> str:
        if reading is None and self.types.choices(node) != [node]:
            reading = self.types.shared_reading([node])
        match node.form:
            case "column":
                return self._column(node.word, reading or USUAL_READING.get(self.types.type_of(node), "text"))
            case "number":
                return _number(node.word)
            case "text" | "moment":
                return self._quoted(node, reading)
            case "list":
                return self._list(node, {})
            case "call":
                has_window = any(part.word.upper() == "OVER" for part in node.parts)
                with self._needed_in(_EVERY_ROW if has_window else self._guards):
                    return self._call(node, reading)
            case "cast":
                return self._cast(node, reading)
            case "try_cast":
                with self._needed_in(_NO_ROW):
                    return self._cast(node, reading)
            case "case":
                return self._case(node, reading)
            case "operation":
                return self._operation(node, reading)
        return self._now() if reading == "utc" and node.word.lower() in NOW else node.word

    def _computed_dtype(self, node: SqlNode) -> pl.DataType:
        with self._needed_in(_NO_ROW):
            return self.steps.computed(self.write(node))[1]

    # Guards

    @contextmanager
    def _needed_in(self, guards: Guards) -> Iterator[None]:
        outer = self._guards
        self._guards = guards
        try:
            yield
        finally:
            self._guards = outer

    def _write_guarded(self, node: SqlNode, reading: Reading | None, guards: Iterable[str]) -> str:
        with self._needed_in(_NO_ROW if self._guards == _NO_ROW else (*self._guards, *guards)):
            return self.write(node, reading)

    def _is_needed(self) -> pl.Expr:
        """Whether a row passes the guards and, if it has been applied yet, the dataset's filter."""
        guards = self._guards
        # Building on the guards that are computed already keeps a long chain of conditions quick.
        done = max(count for count in range(len(guards) + 1) if guards[:count] in self._passes)
        is_needed = self.steps.cells(" AND ".join([self._passes[guards[:done]], *guards[done:]]))
        self._passes[guards] = self.steps.named(is_needed)
        return is_needed & pl.col(KEPT) if self.steps.is_filtered else is_needed

    # Values

    def _read_whole_column(self, name: str, reading: Reading) -> str | DataError:
        """The error is returned so that it is cached too: finding it takes a pass over the rows."""
        try:
            return self.steps.named(sql_types.read(self._columns[name], reading))
        except DataError as error:
            return error

    def _column(self, name: str, reading: Reading) -> str:
        whole = self._whole_column(name, reading)
        if isinstance(whole, str):
            return whole
        if self._guards == _EVERY_ROW:
            raise whole
        # Readable cells stay in even where they are not needed, since they show the decimal mark or the date order.
        column = self._columns[name]
        is_judged = self._is_needed() | sql_types.is_readable(column, reading)
        rows = self.steps.rows.filter(pl.col(KEPT)) if self.steps.is_filtered else self.steps.rows
        return self.steps.named(sql_types.read(replace(column, rows=rows.filter(is_judged)), reading))

    def _quoted(self, node: SqlNode, reading: Reading | None) -> str:
        if node.form == "moment" or reading in ("clock", "utc"):
            moment = sql_times.comparable_moment(node.word, self._spec, in_utc=reading == "utc")
            return self.steps.named(pl.lit(moment.date() if moment.time() == time() else moment))
        if reading == "number" and sql_types.is_number(node.word):
            return _number(node.word.strip())
        if reading == "truth" and sql_types.is_truth(node.word):
            return node.word
        text = sql_types.as_label(node.word) if reading == "label" else node.word
        return "'" + text.replace("'", "''") + "'"

    def _now(self) -> str:
        return self.steps.named(pl.lit(datetime.now(UTC).replace(tzinfo=None)))

    def _list(self, node: SqlNode, written: dict[SqlNode, str]) -> str:
        """`written` has the SQL of those values that are not read in their usual way."""
        words: list[str] = []
        for part in node.parts:
            is_sort_key = "ORDER" in map(str.upper, words) and part.form != "word"
            reading: Reading | None = "utc" if is_sort_key and self.types.has_instants(part) else None
            words.append(written.get(part) or self.write(part, reading))
        closer = {"(": ")", "[": "]", "": ""}[node.word]
        return node.word + " ".join(words) + closer

    def _case(self, node: SqlNode, reading: Reading | None) -> str:
        *branches, otherwise = node.parts
        whens = []
        no_earlier_branch: list[str] = []
        for condition, value in zip(branches[::2], branches[1::2], strict=True):
            when = self._write_guarded(condition, "truth", no_earlier_branch)
            then = self._write_guarded(value, reading, [*no_earlier_branch, _holds(when)])
            whens.append(f"WHEN {when} THEN {then}")
            no_earlier_branch.append(_fails(when))
        return f"CASE {' '.join(whens)} ELSE {self._write_guarded(otherwise, reading, no_earlier_branch)} END"

    # Casts

    def _cast(self, node: SqlNode, reading: Reading | None) -> str:
        (value,) = node.parts
        if sql_functions.is_cast_to_timestamp(node) and self.types.holds_times(value):
            # A zone in the type would only hide the clock.
            return f"CAST({self.write(value, 'utc' if reading == 'utc' else 'clock')} AS TIMESTAMP)"
        type_name = "DOUBLE" if node.word in ("REAL", "FLOAT4") else node.word  # REAL has 64 bits in SQLite
        sql = self.write(value, self._reading_for_cast(node))
        if (places := sql_functions.decimal_places(type_name)) is not None:
            sql = self._rounded(sql, places) or sql
        strict = f"CAST({sql} AS {type_name})"
        lenient = f"TRY_{strict}"
        if self._guards == _NO_ROW:
            return lenient
        if self._guards == _EVERY_ROW and not self.steps.is_filtered:
            return strict
        # Only a row that needs the value can make the cast fail.
        needed = f"CASE WHEN {self.steps.named(self._is_needed())} THEN {sql} END"
        return f"COALESCE(CAST({needed} AS {type_name}), {lenient})"

    def _reading_for_cast(self, cast: SqlNode) -> Reading | None:
        (value,) = cast.parts
        wanted = sql_functions.cast_reading(cast)
        if wanted == "number" and self.types.holds_times(value):
            return "utc" if self.types.has_instants(value) else "clock"
        if wanted == "clock" and value.form == "column":
            self.types.refuse_numbers_as_times([value])
        return wanted if wanted == "text" or value.form == "column" else None

    def _rounded(self, sql: str, places: int) -> str | None:
        """None for what is not a number with a fraction, which may be left to Polars."""
        cells, dtype = self.steps.computed(sql)
        if not arithmetic.is_number(dtype) or arithmetic.is_whole(dtype):
            return None
        return self.steps.named(arithmetic.rounded(arithmetic.widened(cells, dtype), places))

    # Functions

    def _call(self, node: SqlNode, reading: Reading | None) -> str:
        if (sql := self._own_function(node, reading)) is not None:
            return sql
        function = node.word
        argument_list, *clauses = node.parts
        written = {value: self._argument(node, value, reading) for value in argument_list.values}
        sql = f"{function}{self._list(argument_list, written)} {' '.join(map(self.write, clauses))}"
        if function in QUANTIFIERS:
            return sql
        cells, dtype = self.steps.computed(sql)
        return self.steps.named(cells.fill_nan(None) if dtype.is_float() else cells)

    def _own_function(self, call: SqlNode, reading: Reading | None) -> str | None:
        """The SQL of a call that Polars would answer otherwise than a database does. None for any other."""
        arguments = call.parts[0].values
        match call.word, arguments:
            case function, _ if function in NOW and reading == "utc":
                return self._now()
            case "div", [dividend, divisor]:
                return self._arithmetic("//", dividend, divisor)
            case "mod", [dividend, divisor]:
                return self._arithmetic("%", dividend, divisor)
            case "if", [_, _, _]:
                return self._case(SqlNode("case", "", tuple(arguments)), reading)
            case "round", [number]:
                return self._rounded(self.write(number, "number"), 0)
            case "round", [number, places] if places.form == "number" and places.word.isdigit():
                return self._rounded(self.write(number, "number"), int(places.word))
            case "log", [_, _]:
                raise ValueError(
                    "`log` with two arguments is ambiguous, since tools differ on which is the base. "
                    "Write `ln(x) / ln(b)` for the base b, or use `ln`, `log2` or `log10`"
                )
            case "random", _:
                raise ValueError(
                    "`random()` gives other values in every run, so the verdict could not be repeated. "
                    "Choose rows by a column, as in `id % 10 = 0`"
                )
            case "strftime", [times, time_format] if time_format.form == "text":
                return self._strftime(times, time_format.word)
            case "extract" | "date_part", [*_, times] if _time_field(call) == "timezone":
                return self.steps.named(sql_times.offset_seconds(*self._clock_and_utc(times)))
        return None

    def _strftime(self, times: SqlNode, time_format: str) -> str | None:
        fields = sql_times.zone_fields(time_format)
        # As in SQLite, %s takes a time without a zone to be in UTC.
        if not fields or (fields == {"%s"} and not self.types.has_instants(times)):
            return None
        clock, utc = self._clock_and_utc(times)
        return self.steps.named(sql_times.strftime(time_format, clock, utc, self.types.zone_of(times)))

    def _clock_and_utc(self, times: SqlNode) -> tuple[pl.Expr, pl.Expr]:
        if not self.types.has_instants(times):
            raise ValueError("it asks for the zone of times that have none. Save them with their zone or offset")
        return self.steps.cells(self.write(times, "clock")), self.steps.cells(self.write(times, "utc"))

    def _argument(self, call: SqlNode, value: SqlNode, reading: Reading | None) -> str:
        function = call.word
        arguments = call.parts[0].values
        if function in CHOICES:
            return self.write(value, reading if value in arguments[CHOICES[function]] else None)
        if function in CUTTING_FUNCTIONS:
            return self.write(value, "text" if value == arguments[0] else None)
        wanted = None if value.form == "text" else ARGUMENTS.get(function)
        if wanted == "clock" and _time_field(call) == "epoch" and self.types.has_instants(value):
            wanted = "utc"
        if function != "sum" and function not in REAL_FUNCTIONS:
            return self.write(value, wanted)
        # Whole numbers could wrap around here.
        cells, dtype = self.steps.computed(self.write(value, wanted))
        if not arithmetic.is_number(dtype):
            return self.steps.named(cells)
        stays_whole = function == "sum" and arithmetic.is_whole(dtype)
        return self.steps.named(cells.cast(pl.Int128 if stays_whole else pl.Float64))

    # Operators

    def _operation(self, node: SqlNode, reading: Reading | None) -> str:
        operator = node.word
        if operator == "NOT":
            return f"(NOT {self.write(node.parts[0], 'truth')})"
        if operator in ("AND", "OR"):
            return self._chain(node)
        left, right = node.parts
        if operator == "IN":
            shared = self.types.shared_reading([left, *right.values], operator)
            return f"({self.write(left, shared)} IN ({', '.join(self.write(each, shared) for each in right.values)}))"
        if operator in ("+", "-") and any(map(self.types.holds_times, node.parts)):
            return self._time_arithmetic(node, reading)
        if operator in arithmetic.OPERATORS:
            return self._arithmetic(operator, left, right)
        operand_reading = self._operand_reading(node)
        return f"({self.write(left, operand_reading)} {operator} {self.write(right, operand_reading)})"

    def _chain(self, node: SqlNode) -> str:
        """Conditions joined by AND or by OR. Each is needed only where those before it leave the answer open."""
        leaves_open = _holds if node.word == "AND" else _fails
        conditions: list[str] = []
        guards: list[str] = []
        for part in node.parts:
            conditions.append(self._write_guarded(part, "truth", guards))
            guards.append(leaves_open(conditions[-1]))
        return "(" + f" {node.word} ".join(conditions) + ")"

    def _operand_reading(self, node: SqlNode) -> Reading | None:
        operator = node.word
        left, right = node.parts
        if operator in ("IS", "IS NOT") and right.word != "NULL":
            return "truth"
        if operator in ("IS", "IS NOT"):
            # Among words, NA is a word.
            return "presence" if self.types.is_untyped(left) and self.types.type_of(left) != "text" else None
        if operator in (*MATCHES, "||"):
            return "text"
        if operator not in (*COMPARISONS, *ORDERINGS):
            return None
        # A Float32 meets a constant in its own precision, as in NumPy.
        columns = [self._columns[part.word] for part in node.parts if part.form == "column"]
        if "number" in (left.form, right.form) and any(column.dtype == pl.Float32 for column in columns):
            return "stored"
        return self.types.shared_reading(node.parts, operator)

    def _time_arithmetic(self, node: SqlNode, reading: Reading | None) -> str:
        """The time between two instants does not depend on their clocks."""
        times = [part for part in node.parts if self.types.holds_times(part) or part.form == "text"]
        if len(times) == 2:
            reading = self.types.shared_reading(times, node.word)
        time_reading: Reading = "utc" if reading == "utc" else "clock"
        written = {part: self.write(part, time_reading if part in times else None) for part in node.parts}
        if any(map(self._may_be_part_of_a_day, node.parts)):  # added to a date, Polars would drop it
            written |= {part: f"CAST({written[part]} AS TIMESTAMP)" for part in times}
        left, right = node.parts
        return f"({written[left]} {node.word} {written[right]})"

    def _may_be_part_of_a_day(self, node: SqlNode) -> bool:
        is_duration = any(self.types.type_of(choice) == "duration" for choice in self.types.choices(node))
        return is_duration and not _WHOLE_DAYS.fullmatch(node.word)

    def _arithmetic(self, operator: str, left_node: SqlNode, right_node: SqlNode) -> str:
        left, left_type = self.steps.computed(self.write(left_node, "number"))
        right, right_type = self.steps.computed(self.write(right_node, "number"))
        if not (arithmetic.is_number(left_type) and arithmetic.is_number(right_type)):
            return f"({self.steps.named(left)} {operator} {self.steps.named(right)})"
        are_whole = arithmetic.is_whole(left_type) and arithmetic.is_whole(right_type)
        left = arithmetic.widened(left, left_type)
        right = arithmetic.widened(right, right_type)
        return self.steps.named(arithmetic.calculate(operator, left, right, are_whole=are_whole))


def _holds(condition: str) -> str:
    return f"COALESCE({condition}, FALSE)"


def _fails(condition: str) -> str:
    return f"(NOT {_holds(condition)})"


def _time_field(call: SqlNode) -> str:
    """The `hour` of `EXTRACT(hour FROM t)` or of `date_part('hour', t)`."""
    return call.parts[0].parts[0].word.lower()


def _number(written: str) -> str:
    """Without an exponent, Polars takes 1.0 for a decimal, and keeps only a few digits of what is computed from it."""
    is_decimal = "." in written and "e" not in written.lower()
    return f"{written}e0" if is_decimal else written
