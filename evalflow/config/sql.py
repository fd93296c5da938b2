"""Puts a template's values into SQL as values, so that none can change what the SQL does."""

import re

from evalflow.errors import ConfigError

_MARK = re.compile(r"\0(\d+)\0")
_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?\*/)
      | (?P<text>'(?:[^']|'')*')
      | (?P<name>"[^"]*"|`[^`]*`)
      | (?P<word>[\w.\0]+)""",
    re.VERBOSE | re.DOTALL,
)
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9:.+]+)?|[0-9]+ [a-z]+")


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
        return _TOKEN.sub(lambda token: self._write(token, parameters) if "\0" in token[0] else token[0], marked)

    def _unmark(self, text: str) -> str:
        return _MARK.sub(lambda mark: self._values[int(mark[1])], text)

    def _write(self, token: re.Match[str], parameters: dict[str, str] | None) -> str:
        if token["comment"]:
            return " "
        if token["text"]:
            return _text(self._unmark(token[0][1:-1].replace("''", "'")), parameters)
        value = self._unmark(token[0])
        if _MARK.fullmatch(token[0]):
            if not _NUMBER.fullmatch(value):
                return _text(value, parameters)
            return f"({value})" if value.startswith("-") else value  # after a minus, a minus would start a comment
        allowed = r"[\w .-]+" if token["name"] else r"\w+"
        for index in _MARK.findall(token[0]):
            if not re.fullmatch(allowed, self._values[int(index)]):
                raise ConfigError(
                    f"{self._values[int(index)]!r} cannot be part of a table's or a column's name. "
                    "If it is a value, put single quotes around it in the SQL."
                )
        return value


def _text(value: str, parameters: dict[str, str] | None) -> str:
    # Times stay in the text, since `DATE '2030-01-01'` and `INTERVAL '7 days'` take no placeholder.
    if parameters is None or _TIME.fullmatch(value):
        return "'" + value.replace("'", "''") + "'"
    name = f"evalflow_{len(parameters)}"
    parameters[name] = value
    return f"(:{name})"
