"""Writes a parsed expression as SQL again, with each column in the type that its place calls for.

Text has no types, so `age > 30` reads numbers and `zip = '010'` reads text. Values that meet, as the two sides of a
comparison or the branches of a CASE do, share one type. The steps on the way are kept as columns of the frame.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, time
from functools import cache
from zoneinfo import ZoneInfo

import polars as pl

from evalflow.core.columns import KEPT
from evalflow.sources import arithmetic, dates, sql_types
from evalflow.sources.column import Column, holds_text
from evalflow.sources.convert_time import read_times
from evalflow.sources.sql_tree import COMPARISONS, MATCHES, ORDERINGS, Node
from evalflow.sources.sql_types import USUAL_READING, Reading, Type
from evalflow.spec.sections import DatasetSpec

_REAL_FUNCTIONS = "cbrt exp ln log log10 log1p log2 pow power sqrt acos acosd asin asind"
_NUMBER_FUNCTIONS = (
    "abs avg ceil ceiling floor median round sign stddev stddev_samp stdev sum trunc var var_samp variance"
)
_TEXT_FUNCTIONS = (
    "bit_length char_length character_length concat concat_ws date datetime ends_with initcap length lower ltrim "
    "normalize octet_length regexp_like replace reverse rtrim starts_with string_to_array strpos strptime time "
    "timestamp trim upper"
)
_TIME_FUNCTIONS = "date_part date_trunc extract strftime year quarter month week day hour minute second"
_ARGUMENTS: dict[str, Reading] = {
    **dict.fromkeys(f"{_REAL_FUNCTIONS} {_NUMBER_FUNCTIONS}".split(), "number"),
    **dict.fromkeys(_TEXT_FUNCTIONS.split(), "text"),
    **dict.fromkeys(_TIME_FUNCTIONS.split(), "clock"),
}
# These take a text, and then places in it.
_CUTTING_FUNCTIONS = ("left", "right", "lpad", "rpad", "repeat", "split_part", "substr", "substring")
# These give one of their arguments: which ones it may be.
_CHOICES = {
    **dict.fromkeys(("coalesce", "ifnull", "nullif", "greatest", "least"), slice(None)),
    **dict.fromkeys(("min", "max", "first", "last", "first_value", "last_value", "nth_value"), slice(1)),
    **dict.fromkeys(("lag", "lead"), slice(None, None, 2)),
    "if": slice(1, None),
}
_QUANTIFIERS = ("any", "all", "some")  # these look like functions, but have no value of their own
_NAME_OR_NUMBER = re.compile(r'"[^"]*"|-?[\d.e]+')
_NOW = ("now", "current_timestamp")


class Writer:
    def __init__(self, frame: pl.LazyFrame, columns: Iterable[Column], spec: DatasetSpec) -> None:
        self.frame = frame
        # Each step is tried on an empty row first. That gives its type, and finds a faulty expression at once.
        self._example = pl.DataFrame(schema=frame.collect_schema()).clear(1)
        self._columns = {column.name: column for column in columns}
        self._spec = spec
        self.write = cache(self._write)
        self._type = cache(self._find_type)
        self.has_instants = cache(self._has_instants)

    def computed(self, sql: str) -> tuple[pl.Expr, pl.DataType]:
        """The value of some SQL, and its type."""
        if _NAME_OR_NUMBER.fullmatch(sql):
            cells = pl.sql_expr(sql)
            return cells, self._example.select(cells).dtypes[0]
        # Only a whole query knows its columns' types, and so can add days to a date.
        name = f"evalflow:step:{self._example.width}"
        query = f'SELECT *, ({sql}) AS "{name}" FROM self'
        self._example = self._example.lazy().sql(query).collect()
        self.frame = self.frame.sql(query)
        return pl.col(name), self._example.schema[name]

    def _named(self, cells: pl.Expr) -> str:
        """SQL that stands for these cells."""
        if cells.meta.is_column():
            return f'"{cells.meta.output_name()}"'
        name = f"evalflow:step:{self._example.width}"
        self._example = self._example.with_columns(cells.alias(name))
        self.frame = self.frame.with_columns(cells.alias(name))
        return f'"{name}"'

    def _write(self, node: Node, reading: Reading | None = None) -> str:
        """`reading` is what the node's place asks for, if anything."""
        if reading is None and self._choices(node) != [node]:
            reading = self._shared_reading([node])
        match node.form:
            case "column":
                usual = USUAL_READING.get(self._type(node), "text")
                return self._named(sql_types.read(self._columns[node.word], reading or usual))
            case "number":
                return _number(node.word)
            case "text" | "moment":
                return self._quoted(node, reading)
            case "list":
                return self._list(node, {})
            case "call":
                return self._call(node, reading)
            case "cast" | "try_cast":
                return self._cast(node, reading)
            case "case":
                return self._case(node, reading)
            case "operation":
                return self._operation(node, reading)
        return self._now() if reading == "utc" and node.word.lower() in _NOW else node.word

    # Types

    def _choices(self, node: Node) -> list[Node]:
        """The values of which this node gives one. A time that is moved by an interval is still that kind of time."""
        if node.form == "case":
            values = [*node.parts[1::2], node.parts[-1]]
        elif node.form == "call" and node.word in _CHOICES:
            values = node.parts[0].values[_CHOICES[node.word]]
        elif _is_cast_to_time(node) or (node.form == "operation" and node.word in ("+", "-")):
            times = [part for part in node.parts if self._holds_times(part)]
            if len(times) != 1:
                return [node]
            values = times
        else:
            return [node]
        return [choice for value in values for choice in self._choices(value)]

    def _holds_times(self, node: Node) -> bool:
        return any(self._type(choice) == "time" for choice in self._choices(node))

    def _find_type(self, node: Node) -> Type | None:
        """Of a node that makes no choice. None for a quoted value, whose type is that of what it meets."""
        if node.form == "column":
            column = self._columns[node.word]
            return sql_types.suggested_type(column) if self._is_untyped(node) else sql_types.type_of(column.dtype)
        if node.form in ("number", "moment"):
            return "number" if node.form == "number" else "time"
        if node.form == "text":
            return None
        is_interval = node.form == "word" and node.word.upper().startswith("INTERVAL")
        if is_interval or node.form == "list" or (node.form == "call" and node.word in _QUANTIFIERS):
            return "other"
        dtype = self.computed(self.write(node))[1]
        return "other" if getattr(dtype, "time_zone", None) else sql_types.type_of(dtype)

    def _is_untyped(self, node: Node) -> bool:
        return node.form == "column" and holds_text(self._columns[node.word].dtype)

    def _shared_reading(self, nodes: Sequence[Node], operator: str | None = None) -> Reading:
        """One reading for values that meet: in a comparison by this operator, or else in a choice."""
        choices = [choice for node in nodes for choice in self._choices(node)]
        known = {self._type(choice) for choice in choices if not self._is_untyped(choice)} - {None}
        suggested = {self._type(choice) for choice in choices if self._is_untyped(choice)} - {None}
        quoted = [choice.word for choice in choices if choice.form == "text"]
        is_ordered = operator in ORDERINGS

        if "time" in known or (not known and suggested == {"time"} and self._are_moments(quoted, is_ordered)):
            quickest_first = sorted(nodes, key=lambda node: node.form == "column")
            return "utc" if operator and all(map(self.has_instants, quickest_first)) else "clock"
        if "other" in known:
            return "number" if suggested == {"number"} else "text" if suggested else "stored"
        # A choice between a number and a word gives text. A comparison of the two is a mistake, which should show.
        has_words = bool(suggested & {"code", "text"}) or not all(map(sql_types.is_number, quoted))
        if "number" in known and (operator or not has_words):
            return "number"
        is_truth = "truth" in known or suggested == {"truth"}
        if is_truth and known | suggested <= {"truth", "number"} and all(map(sql_types.is_truth, quoted)):
            return "truth"
        if not known and "number" in suggested and suggested <= {"number", "code", "truth"}:
            # As text, 10 comes before 5. But = '1.10' may mean a version, which 1.1 is not.
            is_numeric = (is_ordered or not quoted) if operator else not has_words
            return "number" if is_numeric else "text"
        return "text"

    def _are_moments(self, quoted: list[str], is_ordered: bool) -> bool:
        """Dates that are spelled in any other way than ISO's cannot be ordered as text."""
        return all(
            sql_types.moment(text, self._spec) or (is_ordered and dates.looks_like_date(text)) for text in quoted
        )

    def _has_instants(self, node: Node) -> bool:
        """Whether the node's times say their zone or offset."""
        choices = [choice for choice in self._choices(node) if choice.word.upper() != "NULL" or choice.form != "word"]
        if choices != [node]:
            return bool(choices) and all(map(self.has_instants, choices))
        if node.form == "column":
            return self._type(node) == "time" and read_times(self._columns[node.word]).utc is not None
        if node.form in ("text", "moment"):
            moment = sql_types.moment(node.word, self._spec)
            return moment is not None and moment.tzinfo is not None
        return node.word.lower() in _NOW

    # Values

    def _quoted(self, node: Node, reading: Reading | None) -> str:
        if node.form == "moment" or reading in ("clock", "utc"):
            moment = self._moment(node.word, reading)
            return self._named(pl.lit(moment.date() if moment.time() == time() else moment))
        if reading == "number" and sql_types.is_number(node.word):
            return _number(node.word.strip())
        if reading == "truth" and sql_types.is_truth(node.word):
            return node.word
        return "'" + node.word.replace("'", "''") + "'"

    def _moment(self, text: str, reading: Reading | None) -> datetime:
        moment = sql_types.moment(text, self._spec)
        if moment is None:
            raise ValueError(f"{text!r} is not clearly a date. Write it as '2026-01-31' or '2026-01-31 13:05:00'")
        if moment.tzinfo is None:
            return moment
        zone = None if reading == "utc" else self._spec.timezone
        if reading != "utc" and zone is None and moment.utcoffset():
            raise ValueError(
                f"{text!r} has an offset from UTC, but the times that it meets have none. "
                "Set `timezone` on the dataset, or leave the offset out"
            )
        return moment.astimezone(ZoneInfo(zone) if zone else UTC).replace(tzinfo=None)

    def _now(self) -> str:
        return self._named(pl.lit(datetime.now(UTC).replace(tzinfo=None)))

    def _list(self, node: Node, written: dict[Node, str]) -> str:
        """`written` has the SQL of those values that are not read in their usual way."""
        words: list[str] = []
        for part in node.parts:
            is_ordered = "ORDER" in map(str.upper, words) and part.form != "word"
            words.append(
                written.get(part) or self.write(part, "utc" if is_ordered and self.has_instants(part) else None)
            )
        return node.word + " ".join(words) + {"(": ")", "[": "]", "": ""}[node.word]

    def _case(self, node: Node, reading: Reading | None) -> str:
        *branches, otherwise = node.parts
        whens = [
            f"WHEN {self.write(condition, 'truth')} THEN {self.write(value, reading)}"
            for condition, value in zip(branches[::2], branches[1::2], strict=True)
        ]
        return f"CASE {' '.join(whens)} ELSE {self.write(otherwise, reading)} END"

    def _cast(self, node: Node, reading: Reading | None) -> str:
        (value,) = node.parts
        # REAL has 64 bits in SQLite. A zone in the type would only hide the clock.
        type_name = "DOUBLE" if node.word in ("REAL", "FLOAT4") else node.word
        if _is_cast_to_time(node) and self._holds_times(value):
            return f"CAST({self.write(value, 'utc' if reading == 'utc' else 'clock')} AS TIMESTAMP)"
        is_to_text = re.match(r"TEXT|STRING|VARCHAR|CHAR", type_name)
        sql = self.write(value, "text" if is_to_text else None)
        lenient = f"TRY_CAST({sql} AS {type_name})"
        if node.form == "try_cast":
            return lenient
        if KEPT not in self._example.columns:
            return f"CAST({sql} AS {type_name})"
        # Only a row that passes the filter can make the cast fail.
        kept = f'CASE WHEN "{KEPT}" THEN {sql} END'
        return f"COALESCE(CAST({kept} AS {type_name}), {lenient})"

    def _call(self, node: Node, reading: Reading | None) -> str:
        function, arguments = node.word, node.parts[0].values
        if function in _NOW and reading == "utc":
            return self._now()
        if function in ("div", "mod") and len(arguments) == 2:
            return self._arithmetic("//" if function == "div" else "%", *arguments)
        written = {value: self._argument(node, value, reading) for value in arguments}
        clauses = " ".join(map(self.write, node.parts[1:]))
        sql = f"{function}{self._list(node.parts[0], written)} {clauses}"
        if function in _QUANTIFIERS:
            return sql
        cells, dtype = self.computed(sql)
        return self._named(cells.fill_nan(None) if dtype.is_float() else cells)

    def _argument(self, call: Node, value: Node, reading: Reading | None) -> str:
        function, arguments = call.word, call.parts[0].values
        if function in _CHOICES:
            if value in arguments[_CHOICES[function]]:
                return self.write(value, reading)
            return self.write(value, "truth" if function == "if" else None)
        if function in _CUTTING_FUNCTIONS:
            return self.write(value, "text" if value == arguments[0] else None)
        wanted = None if value.form == "text" else _ARGUMENTS.get(function)
        if wanted == "clock" and call.parts[0].parts[0].word.lower() == "epoch" and self.has_instants(value):
            wanted = "utc"
        if function != "sum" and function not in _REAL_FUNCTIONS.split():
            return self.write(value, wanted)
        # Whole numbers could wrap around here.
        cells, dtype = self.computed(self.write(value, wanted))
        if not arithmetic.is_number(dtype):
            return self._named(cells)
        return self._named(cells.cast(pl.Int128 if function == "sum" and arithmetic.is_whole(dtype) else pl.Float64))

    # Operators

    def _operation(self, node: Node, reading: Reading | None) -> str:
        operator, parts = node.word, node.parts
        if operator == "NOT":
            return f"(NOT {self.write(parts[0], 'truth')})"
        if operator in ("AND", "OR"):
            return "(" + f" {operator} ".join(self.write(part, "truth") for part in parts) + ")"
        left, right = parts
        if operator == "IN":
            shared = self._shared_reading([left, *right.values], operator)
            return f"({self.write(left, shared)} IN ({', '.join(self.write(each, shared) for each in right.values)}))"
        if operator in ("+", "-") and any(map(self._holds_times, parts)):
            return self._time_arithmetic(node, reading)
        if operator in arithmetic.OPERATORS:
            return self._arithmetic(operator, left, right)
        way = self._operand_reading(node)
        return f"({self.write(left, way)} {operator} {self.write(right, way)})"

    def _operand_reading(self, node: Node) -> Reading | None:
        operator, (left, right) = node.word, node.parts
        if operator in ("IS", "IS NOT") and right.word != "NULL":
            return "truth"
        if operator in ("IS", "IS NOT"):
            # Among words, NA is a word.
            return "presence" if self._is_untyped(left) and self._type(left) != "text" else None
        if operator in (*MATCHES, "||"):
            return "text"
        if operator not in (*COMPARISONS, *ORDERINGS):
            return None
        # A Float32 meets a constant in its own precision, as in NumPy.
        columns = [self._columns[part.word] for part in node.parts if part.form == "column"]
        if "number" in (left.form, right.form) and any(column.dtype == pl.Float32 for column in columns):
            return "stored"
        return self._shared_reading(node.parts, operator)

    def _time_arithmetic(self, node: Node, reading: Reading | None) -> str:
        """The time between two instants does not depend on their clocks."""
        is_time = [self._holds_times(part) or part.form == "text" for part in node.parts]
        if all(is_time):
            reading = self._shared_reading(node.parts, node.word)
        way: Reading = "utc" if reading == "utc" else "clock"
        left, right = (
            self.write(part, way if timed else None) for part, timed in zip(node.parts, is_time, strict=True)
        )
        return f"({left} {node.word} {right})"

    def _arithmetic(self, operator: str, *parts: Node) -> str:
        sides = [self.computed(self.write(part, "number")) for part in parts]
        left, right = (cells for cells, _ in sides)
        if all(arithmetic.is_number(dtype) for _, dtype in sides):
            are_whole = all(arithmetic.is_whole(dtype) for _, dtype in sides)
            left, right = (arithmetic.widened(cells, dtype) for cells, dtype in sides)
            return self._named(arithmetic.calculate(operator, left, right, are_whole=are_whole))
        return f"({self._named(left)} {operator} {self._named(right)})"


def _number(written: str) -> str:
    """Without an exponent, Polars takes 1.0 for a decimal, and keeps only a few digits of what is computed from it."""
    is_decimal = "." in written and "e" not in written.lower()
    return f"{written}e0" if is_decimal else written


def _is_cast_to_time(node: Node) -> bool:
    return node.form in ("cast", "try_cast") and node.word.startswith(("TIMESTAMP", "DATETIME"))
