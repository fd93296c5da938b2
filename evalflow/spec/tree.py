"""A config as a tree whose every node knows where it was written, and the problems found in it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from evalflow.errors import ConfigError

# Far beyond any real config. They stop a data file that is given by mistake, and aliases that multiply without end.
MAX_BYTES = 1_000_000
MAX_DEPTH = 30
MAX_VALUES = 200_000
MAX_PROBLEMS_SHOWN = 50

KeyPath = tuple[str | int, ...]
PARAMS = "evaluations.*.models.*.params"


class Place(NamedTuple):
    file: str = ""  # empty for a config given in Python
    line: int = 0


@dataclass(slots=True)
class Node:
    value: Any  # text, None, a list of nodes or a dict of nodes; under `params`, any Python object
    place: Place = field(default_factory=Place)
    plain: bool = False  # written without quotes
    literal: bool = False  # never read as a template
    anchored: bool = False
    damaged: bool = False  # a faulty entry was taken out of it, so what it lacks proves nothing

    def entries(self) -> list[tuple[str | int, "Node"]]:
        if isinstance(self.value, dict):
            return list(self.value.items())
        return list(enumerate(self.value)) if isinstance(self.value, list) else []

    def child(self, key: str | int) -> "Node | None":
        if isinstance(self.value, list):
            return self.value[key] if isinstance(key, int) and key < len(self.value) else None
        return self.value.get(key) if isinstance(self.value, dict) else None

    def trail(self, path: KeyPath) -> list[tuple[str | int, "Node"]]:
        """The nodes along a path. Steps that only the expanded form of a short form has are passed over."""
        found = []
        node = self
        for key in path:
            if child := node.child(key):
                found.append((key, child))
                node = child
        return found

    def remove(self, child: "Node") -> None:
        self.damaged = True
        for key, each in self.entries():
            if each is child:
                del self.value[key]

    def to_python(self) -> Any:
        if isinstance(self.value, Verbatim):
            return self.value.value
        if isinstance(self.value, dict):
            return {key: child.to_python() for key, child in self.value.items()}
        return [child.to_python() for child in self.value] if isinstance(self.value, list) else self.value


def within(path: KeyPath, *patterns: str) -> bool:
    """Whether the path is at or below one of the dotted patterns, in which `*` is any key."""
    return any(
        len(path) >= len(parts) and all(part in ("*", key) for part, key in zip(parts, path, strict=False))
        for parts in (pattern.split(".") for pattern in patterns)
    )


def at(path: KeyPath, *patterns: str) -> bool:
    """Whether the path is exactly one of the dotted patterns."""
    return within(path, *(pattern for pattern in patterns if pattern.count(".") + 1 == len(path)))


def from_python(value: Any, path: KeyPath = ()) -> Node:
    """The tree of a config given as a dict. Its values become the text that a file would hold."""
    if len(path) > MAX_DEPTH:
        raise ConfigError(f"The config is nested more than {MAX_DEPTH} levels deep. Does it contain itself?")
    if at(path, f"{PARAMS}.*"):
        return Node(Verbatim(value))
    if isinstance(value, Mapping):
        return Node({_text(key): from_python(each, (*path, _text(key))) for key, each in value.items()})
    if hasattr(type(value), "columns"):
        raise ConfigError(f"The config holds a table under {path[-1]!r}. Hand it over with data={{name: table}}.")
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return Node([from_python(each, (*path, index)) for index, each in enumerate(value)])
    return Node(None if value is None else _text(value))


class Verbatim(NamedTuple):
    """An estimator's argument from Python, which reaches it as it is."""

    value: Any


def _text(value: object) -> str:
    if isinstance(value, type):
        return f"{value.__module__}.{value.__qualname__}"
    return str(value).lower() if isinstance(value, bool) else str(value)


class Problems:
    """Gathers what is wrong, so that all of it is told at once."""

    def __init__(self) -> None:
        self._found: dict[tuple[Place, str], str] = {}

    def __bool__(self) -> bool:
        return bool(self._found)

    def forget(self, lines: range) -> None:
        self._found = {key: text for key, text in self._found.items() if key[0].line not in lines}

    def add(self, place: Place, path: KeyPath, message: str) -> None:
        keys = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".")
        where = f"{place.file}, line {place.line}" if place.line else place.file
        text = ": ".join(filter(None, [where, keys, message.strip()]))
        # A fault in an anchor or an included file is told once, however often it is used.
        self._found.setdefault((place, message if place.line else text), text)

    def raise_if_any(self) -> None:
        lines = [text for _, text in sorted(self._found.items(), key=lambda item: item[0][0])]
        if len(lines) == 1:
            raise ConfigError(lines[0])
        if lines:
            more = [f"and {len(lines) - MAX_PROBLEMS_SHOWN:,} more"] if len(lines) > MAX_PROBLEMS_SHOWN else []
            heading = f"The config has {len(lines):,} problems:"
            raise ConfigError("\n  ".join([heading, *lines[:MAX_PROBLEMS_SHOWN], *more]))
