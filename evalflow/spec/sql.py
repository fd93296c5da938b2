"""Tells apart the pieces of SQL, and puts a template's values into it so that none can change what it does."""

import re
from collections.abc import Collection

from evalflow.errors import ConfigError, suggest

FILLED_IN = "evalflow_"  # begins the name of each parameter that stands for a template's value
_MARK = re.compile(r"\0(\d+)\0")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9:.+-]+Z?)?|[0-9]+ [a-z]+")
# `DATE '2030-01-01'` and `INTERVAL '7 days'` take no placeholder.
_TYPE_BEFORE_LITERAL = re.compile(r"\b(date|datetime|time|timetz|timestamp\w*|zone|interval|uuid)\s*$", re.IGNORECASE)
_HARMLESS = re.compile(r"[\w :.,+/-]*")  # in no dialect can these end a quoted text


def tokens(dialect: str = "") -> re.Pattern[str]:
    """Matches comments, quoted text, quoted names, words, casts and placeholders. Dialects differ in their quotes."""
    comment = r"--[^\n]*|/\*.*?\*/"
    text = r"'(?:[^']|'')*'"
    text_with_backslashes = r"'(?:[^'\\]|''|\\.)*'"
    name = r'"(?:[^"]|"")*"|`[^`]*`'
    if dialect in ("mysql", "mariadb", "bigquery"):
        comment += r"|\#[^\n]*"
    if dialect in ("mysql", "mariadb", "bigquery", "snowflake", "databricks", "clickhouse"):
        text = text_with_backslashes
    if dialect in ("sqlite", "mssql"):
        name += r"|\[[^\]]*\]"
    return re.compile(
        rf"""(?P<comment>{comment})
          | (?P<text>(?<=\b[eE]){text_with_backslashes}|{text})
          | (?<!\w)(?P<dollars>\$\w*\$)(?P<dollar_text>.*?)(?P=dollars)
          | (?P<name>{name})
          | (?P<word>[\w.\0]+)
          | (?:\\:|::)
          | (?<!\w):(?P<placeholder>\w+)""",
        re.VERBOSE | re.DOTALL,
    )


def check_placeholders(query: str, parameters: Collection[str], dialect: str) -> None:
    """Refuse a placeholder that has no value, and one that would be taken for text."""
    found = list(tokens(dialect).finditer(query))
    for token in found:
        name = token["placeholder"]
        # After a bracket or a quote, a colon slices an array or leads into JSON.
        stands_alone = re.match(r"[\s=<>(,]:[^\W\d]", query[token.start() - 1 : token.end()])
        if name and stands_alone and name not in parameters:
            given = [each for each in parameters if not each.startswith(FILLED_IN)]
            raise ConfigError(
                f"The query has `:{name}`, but `parameters` has no {name!r}. {suggest(name, given)}".strip()
            )
    placed = {token["placeholder"] for token in found}
    texts = [token["text"] or token["dollar_text"] or "" for token in found]
    for name in parameters:
        if name not in placed and any(re.search(rf"(?<![\w:\\]):{re.escape(name)}\b", text) for text in texts):
            raise ConfigError(
                f"In the query, `:{name}` stands inside quotes, where it is text and takes no value. "
                f"Write it without quotes, as in `day = :{name}` or `LIKE '%' || :{name}`."
            )


class Values:
    """The template is rendered with a mark for each value. The SQL around a mark then says how to write the value."""

    def __init__(self) -> None:
        self._values: list[str] = []

    def mark(self, value: object) -> str:
        self._values.append(self._unmark(str(value)))
        return f"\0{len(self._values) - 1}\0"

    def place(self, marked: str, parameters: dict[str, str] | None) -> str:
        if _MARK.fullmatch(marked.strip()) and not _NUMBER.fullmatch(self._unmark(marked).strip()):
            raise ConfigError(
                'A variable is a value, never SQL. Write the SQL here; "{{ name }}" in it names a column.'
            )
        return tokens().sub(lambda token: self._write(token, parameters) if "\0" in token[0] else token[0], marked)

    def _unmark(self, text: str) -> str:
        return _MARK.sub(lambda mark: self._values[int(mark[1])], text)

    def _write(self, token: re.Match[str], parameters: dict[str, str] | None) -> str:
        if token["comment"]:
            return " "
        if token["text"]:
            return _text(self._unmark(token[0][1:-1].replace("''", "'")), token, parameters)
        if token["dollars"]:
            return _text(self._unmark(token["dollar_text"]), token, parameters)
        value = self._unmark(token[0])
        if _MARK.fullmatch(token[0]):
            if not _NUMBER.fullmatch(value):
                return _text(value, token, parameters)
            return f"({value})" if value.startswith("-") else value  # after a minus, a minus would start a comment
        allowed = r"[\w .-]+" if token["name"] else r"\w+"
        for index in _MARK.findall(token[0]):
            if not re.fullmatch(allowed, self._values[int(index)]):
                raise ConfigError(
                    f"{self._values[int(index)]!r} cannot be part of a table's or a column's name. "
                    "If it is a value, put single quotes around it in the SQL."
                )
        return value


def _text(value: str, token: re.Match[str], parameters: dict[str, str] | None) -> str:
    follows_type = _TYPE_BEFORE_LITERAL.search(token.string, 0, token.start())
    if parameters is None or _TIME.fullmatch(value) or (follows_type and _HARMLESS.fullmatch(value)):
        return "'" + value.replace("'", "''") + "'"
    name = f"{FILLED_IN}{len(parameters)}"
    parameters[name] = value
    return f"(:{name})"
