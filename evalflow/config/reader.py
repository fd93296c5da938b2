"""Reads YAML into a tree. Every scalar stays the text that was typed: the key that holds it decides its type."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import yaml

from evalflow.errors import ConfigError
from evalflow.spec.decoding import decode
from evalflow.spec.tree import MAX_BYTES, MAX_DEPTH, MAX_VALUES, Node, Place, Problems

YAML_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # the fast one, where PyYAML was built with it
_NULLS = ("", "~", "null", "Null", "NULL")
_TAGS = [None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "map", "seq"))]
_QUOTE_TEMPLATE = 'Put quotes around a value that holds {{: "{{ name }}".'
_QUOTE_COMMA = 'Inside {} or [], put quotes around a value that holds a comma or a bracket: "cost(fp=5, fn=1)".'
_DECIMAL_COMMA = "A comma ends a value here. Write a number as 0.8 or 1000, and quote any other value with a comma."
_NOT_TEXT = "This is not text. Give a YAML file that is saved as UTF-8."
_STRAY_CHARACTERS = [
    (yaml.reader.Reader.NON_PRINTABLE, _NOT_TEXT),
    (
        re.compile(r"^[ -]*(\w+: *)?\xa0", re.MULTILINE),
        "This line has a no-break space, as text that is pasted from a web page may. Replace it with a plain space.",
    ),
]
# What a line that YAML cannot read looks like, and the remedy. The first that matches is given.
_HINTS = [
    (r"^ *\t", "The line is indented with a tab. YAML allows only spaces there."),
    (r"^[^\"']*\{[{%]|[:,] +[^\"'\s][^\"',]*\{\{|: +\{\{", _QUOTE_TEMPLATE),
    (r"(cron|schedule): *[^\"'\s{]", 'Put quotes around the cron line: "*/5 * * * *".'),
    (r'"[^"]*\\[^"]*"', "Between double quotes a backslash is an escape. Use single quotes, or / in a path."),
    (r"[\[{].*\w\([^)]*[\[,]", _QUOTE_COMMA),
    (r"^[^\"']*\w\{class\}", 'Put quotes around the pattern: "p_{class}".'),
    (r":\s.*\w: ", "Put quotes around a value that holds a colon and a space, or else check the brackets."),
    (r"", "Check the indentation, the brackets and the quotes, here and just above."),
]


class Reader:
    """Reads the files of one config, which share one budget of values."""

    def __init__(self, problems: Problems) -> None:
        self.texts: dict[str, str] = {}
        self._problems = problems
        self._values = 0
        self._file = ""
        self._anchors: dict[str, Node] = {}
        self._events: Iterator[Any] = iter(())

    def read(self, file: Path) -> Node:
        return self.parse(_read_text(file), file)

    def parse(self, text: str, file: Path) -> Node:
        self._file = str(file)
        self._anchors = {}
        self.texts[self._file] = text
        self._events = yaml.parse(text, YAML_LOADER)
        try:
            documents = [
                self._node(next(self._events), 0) for each in self._events if isinstance(each, yaml.DocumentStartEvent)
            ]
        except yaml.MarkedYAMLError as error:
            raise ConfigError(_explain(error, file, text)) from None
        first, *others = [each for each in documents if each.value is not None] or [Node(None, Place(self._file, 1))]
        if others:
            self._refuse(others[0].place, "A second YAML document starts here. Remove the `---`, or split the file.")
        return first

    def _node(self, event: Any, depth: int) -> Node:
        place = Place(self._file, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                self._refuse(place, "No anchor of this name is complete above. Quote a value that starts with *.")
            return self._copy(self._anchors[event.anchor], place, depth)
        self._count(place, depth)
        if event.tag not in _TAGS:
            self._refuse(place, "This tag is not supported. Quote a value that starts with !.")
        if isinstance(event, yaml.ScalarEvent):
            plain = not event.style and not (event.tag or "").endswith("str")
            node = Node(None if plain and event.value in _NULLS else event.value, place, plain=plain)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = self._sequence(Node([], place), depth, inline=bool(event.flow_style))
        else:
            node = self._mapping(Node({}, place), depth, inline=bool(event.flow_style))
        if event.anchor:
            node.anchored = True
            self._anchors[event.anchor] = node
        return node

    def _children(self, depth: int) -> Iterator[Node]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._node(event, depth + 1)

    def _sequence(self, node: Node, depth: int, *, inline: bool) -> Node:
        children = self._children(depth)
        for child in children:
            if inline and _is_cut_short(child):
                self._problems.add(child.place, (), _QUOTE_COMMA)
                node.damaged = True
                next((rest for rest in children if ")" in str(rest.value)), None)
            else:
                node.value.append(child)
        return node

    def _mapping(self, node: Node, depth: int, *, inline: bool) -> Node:
        own: dict[str, Node] = {}
        children = self._children(depth)
        for key, child in zip(children, children, strict=True):
            name = "null" if key.value is None else key.value
            if not isinstance(name, str):
                self._problems.add(key.place, (), _QUOTE_TEMPLATE if isinstance(name, dict) else "A key must be text.")
                return replace(node, value=None, damaged=True)
            if inline and own and child.value is None and re.search(r"[)*]|^\d+%?$", name):
                self._problems.add(key.place, (), _DECIMAL_COMMA if name.rstrip("%").isdigit() else _QUOTE_COMMA)
                own = {other: each for other, each in own.items() if other != "cron" and not _is_cut_short(each)}
                node.damaged = True
            elif name in own:
                self._problems.add(key.place, (), f"{name!r} is repeated from line {own[name].place.line}. Keep one.")
            else:
                own[name] = replace(child, place=key.place)
        inherited = self._inherited(own.pop("<<")) if "<<" in own else {}
        return replace(node, value=inherited | own)

    def _inherited(self, merge: Node) -> dict[str, Node]:
        inherited: dict[str, Node] = {}
        for source in merge.value if isinstance(merge.value, list) else [merge]:
            if not isinstance(source.value, dict):
                self._refuse(merge.place, "`<<` takes a mapping or a list of mappings, such as `<<: *defaults`.")
            inherited |= {key: child for key, child in source.value.items() if key not in inherited}
        return inherited

    def _copy(self, node: Node, used_at: Place, depth: int) -> Node:
        self._count(used_at, depth)
        copies = {key: self._copy(child, used_at, depth + 1) for key, child in node.entries()}
        if isinstance(node.value, list):
            return replace(node, value=list(copies.values()))
        return replace(node, value=copies) if isinstance(node.value, dict) else replace(node)

    def _count(self, place: Place, depth: int) -> None:
        self._values += 1
        if depth > MAX_DEPTH:
            self._refuse(place, f"This is nested more than {MAX_DEPTH} levels deep, which is the limit.")
        if self._values > MAX_VALUES:
            self._refuse(
                place, f"With its aliases and includes expanded, the config is past the limit of {MAX_VALUES:,} values."
            )

    def _refuse(self, place: Place, message: str) -> NoReturn:
        raise ConfigError(f"{place.file}, line {place.line}: {message}")


def _is_cut_short(node: Node) -> bool:
    """Whether a comma ended this value inside its parentheses."""
    return node.plain and isinstance(node.value, str) and node.value.count("(") > node.value.count(")")


def _read_text(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise ConfigError(f"Cannot read {file}: {getattr(error, 'strerror', error)}. Check the path.") from None
    if len(content) > MAX_BYTES:
        raise ConfigError(f"{file} is past the limit of {MAX_BYTES:,} bytes for a config. Is it a data file?")
    try:
        text = re.sub("\r\n?", "\n", decode(content))
    except UnicodeError:
        raise ConfigError(f"{file}: {_NOT_TEXT}") from None
    for pattern, message in _STRAY_CHARACTERS:
        if found := pattern.search(text):
            line = text.count("\n", 0, found.start()) + 1
            raise ConfigError(f"{file}, line {line}: {message}")
    return text


def _explain(error: yaml.MarkedYAMLError, file: Path, text: str) -> str:
    """The line itself is not quoted, since it may hold a password."""
    lines = text.split("\n")
    marks = [min(mark.line, len(lines) - 1) for mark in (error.problem_mark, error.context_mark) if mark] or [0]
    if "flow" not in (error.context or "") and "quoted" not in (error.context or ""):
        marks = marks[:1]
    line, hint = next(
        (line, hint) for pattern, hint in _HINTS for line in marks if re.search(pattern, lines[line][:1000])
    )
    opened = f" ({error.context} from line {marks[-1] + 1})" if marks[-1] != line else ""
    return f"{file}, line {line + 1}: This is not valid YAML: {error.problem}{opened}. {hint}"
