"""Finds the type of each part of an expression, and the one reading that values share where they meet.

Values meet as the two sides of a comparison, or as the choices of a CASE or a COALESCE.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import polars as pl

from evalflow.sources import dates, sql_types
from evalflow.sources.column import Column, holds_text
from evalflow.sources.convert_time import follows_date_format
from evalflow.sources.sql_functions import CHOICES, NOW, QUANTIFIERS, is_cast_to_timestamp
from evalflow.sources.sql_times import parse_moment
from evalflow.sources.sql_tree import ORDERINGS, SqlNode
from evalflow.sources.sql_types import Reading, Type
from evalflow.spec.sections import DatasetSpec


class TypeInference:
    def __init__(
        self, columns: Mapping[str, Column], spec: DatasetSpec, computed_dtype: Callable[[SqlNode], pl.DataType]
    ) -> None:
        self._columns = columns
        self._spec = spec
        self._computed_dtype = computed_dtype
        self.type_of = cache(self._type_of)
        self.has_instants = cache(self._has_instants)

    def choices(self, node: SqlNode) -> list[SqlNode]:
        """The values of which this node gives one. A time that is moved by an interval is still that kind of time."""
        if node.form == "case":
            values = [*node.parts[1::2], node.parts[-1]]
        elif node.form == "call" and node.word in CHOICES:
            values = node.parts[0].values[CHOICES[node.word]]
        elif is_cast_to_timestamp(node) or (node.form == "operation" and node.word in ("+", "-")):
            values = [part for part in node.parts if self.holds_times(part)]
            if len(values) != 1:
                return [node]
        else:
            return [node]
        return [choice for value in values for choice in self.choices(value)]

    def holds_times(self, node: SqlNode) -> bool:
        return any(self.type_of(choice) == "time" for choice in self.choices(node))

    def is_untyped(self, node: SqlNode) -> bool:
        return node.form == "column" and holds_text(self._columns[node.word].dtype)

    def _type_of(self, node: SqlNode) -> Type | None:
        """Of a node that makes no choice. None for a quoted value, whose type is that of what it meets."""
        if node.form == "column":
            column = self._columns[node.word]
            return sql_types.suggested_type(column) if self.is_untyped(node) else sql_types.type_of(column.dtype)
        if node.form == "number":
            return "number"
        if node.form == "moment":
            return "time"
        if node.form == "text":
            return None
        if node.form == "word" and node.word.upper().startswith("INTERVAL"):
            return "duration"
        if node.form == "list" or (node.form == "call" and node.word in QUANTIFIERS):
            return "other"
        dtype = self._computed_dtype(node)
        return "other" if getattr(dtype, "time_zone", None) else sql_types.type_of(dtype)

    def _has_instants(self, node: SqlNode) -> bool:
        """Whether the node's times say their zone or offset."""
        choices = [choice for choice in self.choices(node) if choice.word.upper() != "NULL" or choice.form != "word"]
        if choices != [node]:
            return bool(choices) and all(map(self.has_instants, choices))
        if node.form == "column":
            return self.type_of(node) == "time" and sql_types.has_instants(self._columns[node.word])
        if node.form in ("text", "moment"):
            moment = parse_moment(node.word, self._spec)
            return moment is not None and moment.tzinfo is not None
        return node.word.lower() in NOW

    def zone_of(self, node: SqlNode) -> str | None:
        """The name of the zone whose clock the node's times show, if it is known."""
        columns = [self._columns[choice.word] for choice in self.choices(node) if choice.form == "column"]
        zones = {getattr(column.dtype, "time_zone", None) for column in columns}
        return self._spec.timezone or (zones.pop() if len(zones) == 1 else None)

    def shared_reading(self, nodes: Sequence[SqlNode], operator: str | None = None) -> Reading:
        """One reading for values that meet: in a comparison by this operator, or else in a choice."""
        choices = [choice for node in nodes for choice in self.choices(node)]
        # A type is known where the source or the SQL states it, and suggested where text only looks like it.
        known = {self.type_of(choice) for choice in choices if not self.is_untyped(choice)} - {None}
        suggested = {self.type_of(choice) for choice in choices if self.is_untyped(choice)} - {None}
        quoted = [choice.word for choice in choices if choice.form == "text"]
        is_ordered = operator in ORDERINGS

        if self._are_times(known, suggested, quoted, operator):
            self.refuse_numbers_as_times(choices)
            quickest_first = sorted(nodes, key=lambda node: node.form == "column")
            return "utc" if operator and all(map(self.has_instants, quickest_first)) else "clock"
        if "duration" in known:
            self._refuse_numbers_as_durations(choices)
        if known & {"duration", "other"}:
            if not suggested:
                return "stored"
            return "number" if suggested == {"number"} else "text"
        # A choice between a number and a word gives text. A comparison of the two is a mistake, which should show.
        has_words = bool(suggested & {"code", "text"}) or not all(map(sql_types.is_number, quoted))
        if "number" in known and (operator or not has_words):
            return "number"
        is_truth = "truth" in known or suggested == {"truth"}
        if is_truth and known | suggested <= {"truth", "number"} and all(map(sql_types.is_truth, quoted)):
            return "truth"
        if known or "number" not in suggested or not suggested <= {"number", "code", "truth"}:
            return "text"
        if operator is None:
            return "text" if has_words else "number"
        if is_ordered or not quoted:  # as text, 10 comes before 5
            return "number"
        return self._equality_reading(choices, quoted)

    def _equality_reading(self, choices: list[SqlNode], quoted: list[str]) -> Reading:
        """For = between quoted values and text that looks like numbers. '1.10' may mean a version, which 1.1 is not."""
        quoted_numbers = list(filter(sql_types.is_number, quoted))
        if not quoted_numbers:
            return "text"
        for choice in filter(self.is_untyped, choices):
            sql_types.refuse_other_spellings(self._columns[choice.word], quoted_numbers)
        return "label"

    def _are_times(
        self, known: set[Type | None], suggested: set[Type | None], quoted: list[str], operator: str | None
    ) -> bool:
        if "time" in known:
            return True
        if not known and suggested == {"time"}:
            # Dates that are spelled in any other way than ISO's cannot be ordered as text.
            return all(
                parse_moment(text, self._spec) or (operator in ORDERINGS and dates.looks_like_date(text))
                for text in quoted
            )
        # Numbers that are compared with dates in text are meant as times too.
        types = known | suggested
        has_numbers = bool(types & {"number", "code"}) and types <= {"number", "code", "time"}
        has_dates = any(map(_is_surely_a_date, quoted)) or ("time" in suggested and not known)
        return operator is not None and has_numbers and has_dates

    def refuse_numbers_as_times(self, nodes: Sequence[SqlNode]) -> None:
        """Polars would take the number for days or microseconds since 1970, whatever it counts."""
        for node in nodes:
            if self.type_of(node) not in ("number", "code"):
                continue
            if node.form != "column":
                raise ValueError("a number is used as a date or a time. Write a date in quotes, as in '2026-01-31'")
            if not follows_date_format(self._columns[node.word]):
                raise ValueError(
                    f"column {node.word!r} holds numbers, but is used as a date or a time. Say what they stand for: "
                    'set `date_format: "%Y%m%d"` for 20260131, or `date_format: "%s"` for seconds since 1970. '
                    f'For milliseconds since 1970, write `CAST("{node.word}" * 1000 AS TIMESTAMP)`'
                )

    def _refuse_numbers_as_durations(self, nodes: Sequence[SqlNode]) -> None:
        """Polars would take the 7 of `shipped - ordered > 7` for microseconds. Only 0 is the same in every unit."""
        for node in nodes:
            is_zero = node.form == "number" and float(node.word) == 0
            if self.type_of(node) == "number" and not is_zero:
                raise ValueError(
                    "a length of time or a time of day meets a number, which has no unit. "
                    "Write the number as in INTERVAL '7 days', or as in TIME '13:05:00'"
                )


def _is_surely_a_date(text: str) -> bool:
    """With a short year it may be a version, as 10.1.15 is."""
    return dates.looks_like_date(text) and re.search(r"\d{4}", text) is not None
