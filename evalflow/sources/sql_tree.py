"""Parses a SQL expression that Polars has accepted, far enough to see what is compared with what, and what is computed.

The method is precedence climbing (Richards, 1979). Clauses that need no types stay as the words that were typed.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

Form = Literal[
    "column",
    "number",
    "text",  # a quoted value
    "moment",  # a quoted value that is marked as a date or a time
    "word",  # anything that is written again as it stands
    "list",  # what stands between brackets: `word` is the opening one
    "call",  # `word` is the function, in lower case; the parts are its arguments' list, then any OVER or FILTER
    "cast",  # `word` is the type
    "try_cast",
    "case",  # the parts are each condition and its value, then the value of ELSE
    "operation",  # `word` is the operator, in upper case, and the parts are its operands
]


@dataclass(frozen=True)
class SqlNode:
    form: Form
    word: str
    parts: tuple["SqlNode", ...] = ()

    @property
    def values(self) -> list["SqlNode"]:
        """Of a list: what stands between its commas and keywords."""
        return [part for part in self.parts if part.form != "word" or part.word.upper() in _CONSTANTS]


_CONSTANTS = ("NULL", "TRUE", "FALSE")
_QUOTED = r"'(?:[^']|'')*'"
_NAME = r'(?:"(?:[^"]|"")*"|`[^`]*`|[^\W\d]\w*)'
_TOKEN = re.compile(
    rf"""(?P<comment>--[^\n]*|/\*.*?\*/)
      | (?P<moment>(?:DATE|DATETIME|TIMESTAMP(?:TZ|\s+WITH(?:OUT)?\s+TIME\s+ZONE)?)\s*{_QUOTED})
      | (?P<word>INTERVAL\s*{_QUOTED}(?:\s*(?:YEAR|MONTH|WEEK|DAY|HOUR|MINUTE|SECOND)S?\b)?
                |(?:TIME\s*|[BENX]){_QUOTED}|0X[0-9A-F]+)
      | (?P<text>{_QUOTED})
      | (?P<number>(?:\d+\.?\d*|\.\d+)(?:E[-+]?\d+)?)
      | (?P<name>{_NAME}(?:\.{_NAME})*)
      | (?P<sign>::|<=>|<>|[!<>=]=|\|\||//|[-\#]>>?|\^@|!?~~?\*?|\S)""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
COMPARISONS = ("=", "==", "<>", "!=", "<=>", "IS DISTINCT FROM", "IS NOT DISTINCT FROM")
ORDERINGS = ("<", "<=", ">", ">=")
MATCHES = ("LIKE", "ILIKE", "RLIKE", "REGEXP", "SIMILAR TO", "^@", "~", "~*", "!~", "!~*", "~~", "~~*", "!~~", "!~~*")
# From the loosest to the tightest, as in Polars' own parser.
_LEVELS = [
    ("OR",),
    ("AND",),
    ("NOT",),
    ("->", "->>", "#>", "#>>"),
    ("IS",),
    MATCHES,
    (*COMPARISONS, *ORDERINGS, "BETWEEN", "IN"),
    ("|",),
    ("&",),
    ("XOR",),
    ("+", "-"),
    ("*", "/", "//", "%", "||"),
    ("::", "["),
]
_STRENGTH = {operator: strength for strength, level in enumerate(_LEVELS, 1) for operator in level}
_STRENGTH["SIMILAR"] = _STRENGTH["SIMILAR TO"]
_CLOSERS = {"(": ")", "[": "]"}
# The keywords that may stand where a value could.
_OPENING_WORDS = ("DISTINCT", "ALL", "BOTH", "LEADING", "TRAILING", "FROM", "WHERE", "PARTITION", "ORDER", "BY", ",")
_FRAME_WORDS = ("ROWS", "RANGE", "GROUPS")
_TYPE_WORDS = ("PRECISION", "VARYING", "UNSIGNED", "WITH", "WITHOUT", "TIME", "ZONE")
_SUFFIXES = ("OVER", "FILTER", "WITHIN", "GROUP", "IGNORE", "RESPECT")


def with_plain_names(sql: str) -> str:
    """Nested fields are columns with dots in their names: request.region becomes "request.region"."""

    def respelled(token: re.Match[str]) -> str:
        parts = re.findall(_NAME, token["name"] or "")
        if parts[1:] or token[0].lower() == "user":  # bare, Polars takes it for a function that it lacks
            return '"' + ".".join(part[1:-1] if part[0] in '"`' else part for part in parts) + '"'
        return token[0]

    return _TOKEN.sub(respelled, sql)


def has_window(sql: str) -> bool:
    words = [token[0].upper() for token in _TOKEN.finditer(sql) if not token["comment"]]
    return ("OVER", "(") in pairwise(words)


def parse(sql: str, columns: Collection[str]) -> SqlNode:
    """Raises ValueError at a form of SQL that is not known here."""
    parser = _Parser(sql, columns)
    tree = parser.expression()
    parser.expect("")
    return tree


def _unquoted(token: str) -> str:
    return token[1:-1].replace(token[0] * 2, token[0]) if token[0] in "'\"`" else token


def _operation(operator: str, *parts: SqlNode) -> SqlNode:
    return SqlNode("operation", operator, parts)


def _cast(form: Form, value: SqlNode, type_name: str) -> SqlNode:
    if value.form == "text" and type_name.startswith(("TIMESTAMP", "DATETIME")):
        return SqlNode("moment", value.word)
    return SqlNode(form, type_name, (value,))


class _Parser:
    def __init__(self, sql: str, columns: Collection[str]) -> None:
        self._tokens = [token for token in _TOKEN.finditer(sql) if not token["comment"]]
        self._columns = columns
        self._at = 0

    def _peek(self, ahead: int = 0) -> str:
        """In upper case; empty at the end."""
        at = self._at + ahead
        return self._tokens[at][0].upper() if at < len(self._tokens) else ""

    def _take(self) -> re.Match[str]:
        if not self._peek():
            raise ValueError("it ends too soon")
        self._at += 1
        return self._tokens[self._at - 1]

    def _accept(self, word: str) -> bool:
        is_next = self._peek() == word
        if is_next:
            self._at += 1
        return is_next

    def expect(self, word: str) -> None:
        if not self._accept(word):
            raise ValueError(f"{self._peek() or 'its end'} is not supported in that place")

    def expression(self, above: int = 0) -> SqlNode:
        """A value, with every operator after it that binds more tightly than `above`."""
        value = self._value()
        while True:
            is_negated = self._peek() == "NOT"
            operator = self._peek(1 if is_negated else 0)
            if _STRENGTH.get(operator, 0) <= above:
                return value
            self._accept("NOT")
            value = self._continued(value, self._take()[0].upper())
            if is_negated:
                value = _operation("NOT", value)

    def _continued(self, left: SqlNode, operator: str) -> SqlNode:
        strength = _STRENGTH[operator]
        if operator == "::":
            return _cast("cast", left, self._type_name())
        if operator == "[":
            return _operation("", left, self._list("["))
        if operator == "IS":
            return self._test(left)
        if operator == "IN":
            return _operation("IN", left, self._list(self._take()[0]))
        if operator == "BETWEEN":
            low = self.expression(strength)
            self.expect("AND")
            high = self.expression(strength)
            return _operation("AND", _operation(">=", left, low), _operation("<=", left, high))
        if operator == "SIMILAR":
            self.expect("TO")
            operator = "SIMILAR TO"
        right = self.expression(strength)
        if operator in ("AND", "OR") and (left.form, left.word) == ("operation", operator):
            return _operation(operator, *left.parts, right)  # flat, since programs write long chains of these
        if self._accept("ESCAPE"):
            right = SqlNode("list", "", (right, SqlNode("word", f"ESCAPE {self._take()[0]}")))
        return _operation(operator, left, right)

    def _test(self, left: SqlNode) -> SqlNode:
        operator = "IS NOT" if self._accept("NOT") else "IS"
        if self._accept("DISTINCT"):
            self.expect("FROM")
            return _operation(f"{operator} DISTINCT FROM", left, self.expression(_STRENGTH["IS"]))
        return _operation(operator, left, SqlNode("word", self._take()[0].upper()))

    def _value(self) -> SqlNode:
        token = self._take()
        written = token[0]
        word = written.upper()
        if token["moment"]:
            return SqlNode("moment", _unquoted(written[written.index("'") :]))
        if token["text"]:
            return SqlNode("text", _unquoted(written))
        if token["number"]:
            return SqlNode("number", written)
        if word == "(" or word == "[":
            inside = self._list(word)
            return inside.parts[0] if word == "(" and len(inside.parts) == 1 else inside
        if word == "NOT":
            return _operation("NOT", self.expression(_STRENGTH["NOT"]))
        if word in ("-", "+"):
            return self._signed(word)
        if word == "CASE":
            return self._case()
        if token["name"] and self._peek() == "(":
            return self._call(word.lower())
        if token["name"] and _unquoted(written) in self._columns:
            return SqlNode("column", _unquoted(written))
        return SqlNode("word", written)

    def _signed(self, sign: str) -> SqlNode:
        value = self.expression(_STRENGTH["*"])
        if sign == "+":
            return value
        if value.form == "number" and not value.word.startswith("-"):
            return SqlNode("number", f"-{value.word}")
        return _operation("-", SqlNode("number", "0"), value)

    def _case(self) -> SqlNode:
        subject = None if self._peek() == "WHEN" else self.expression()
        parts = []
        while self._accept("WHEN"):
            condition = self.expression()
            self.expect("THEN")
            parts += [condition if subject is None else _operation("=", subject, condition), self.expression()]
        parts.append(self.expression() if self._accept("ELSE") else SqlNode("word", "NULL"))
        self.expect("END")
        return SqlNode("case", "", tuple(parts))

    def _call(self, function: str) -> SqlNode:
        self.expect("(")
        if function in ("cast", "try_cast", "safe_cast"):
            value = self.expression()
            self.expect("AS")
            cast = _cast("cast" if function == "cast" else "try_cast", value, self._type_name())
            self.expect(")")
            return cast
        if function == "position":  # its IN is not the operator
            sought = self.expression(_STRENGTH["IN"])
            self.expect("IN")
            arguments = (*self._list("(").parts, SqlNode("word", ","), sought)
            return SqlNode("call", "strpos", (SqlNode("list", "(", arguments),))
        field = []
        if function == "extract":  # two words, as in `hour FROM`
            field = [SqlNode("word", self._take()[0]), SqlNode("word", self._take()[0])]
        parts = [SqlNode("list", "(", (*field, *self._list("(").parts))]
        while self._peek() in _SUFFIXES:
            parts.append(SqlNode("word", self._take()[0]))
            parts.append(self._list("(") if self._accept("(") else SqlNode("word", self._take()[0]))
            if self._accept("("):  # WITHIN GROUP (...)
                parts.append(self._list("("))
        if function == "date" and len(parts[0].parts) == 1:  # Polars' own takes text only
            return SqlNode("cast", "DATE", parts[0].parts)
        return SqlNode("call", function, tuple(parts))

    def _list(self, opener: str) -> SqlNode:
        """Values and keywords, down to the closing bracket. The opening one has been taken."""
        parts: list[SqlNode] = []
        while not self._accept(_CLOSERS[opener]):
            follows_value = bool(parts) and parts[-1].form != "word"
            is_column = self._peek() and self._tokens[self._at][0] in self._columns and self._peek(1) != "BY"
            if self._peek() in _FRAME_WORDS and (follows_value or not is_column):
                parts.append(SqlNode("word", self._words_until(")")))
            elif follows_value or (self._peek() in _OPENING_WORDS and not is_column):
                parts.append(SqlNode("word", self._take()[0]))
            else:
                parts.append(self.expression())
        return SqlNode("list", opener, tuple(parts))

    def _words_until(self, closer: str) -> str:
        words = []
        while self._peek() != closer:
            words.append(self._take()[0])
        return " ".join(words)

    def _type_name(self) -> str:
        words = [self._take()[0]]
        while self._peek() in (*_TYPE_WORDS, *_CLOSERS):
            words.append(self._take()[0])
            if closer := _CLOSERS.get(words[-1]):
                words += [self._words_until(closer), self._take()[0]]
        return " ".join(words).upper()
