"""Lets a check of the loaded config name the line that it is about."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from evalflow.config.tree import KeyPath, Node, Problems
from evalflow.errors import ConfigError, suggest


@dataclass(frozen=True)
class Scope:
    root: Node
    problems: Problems
    path: KeyPath = ()

    def inside(self, *keys: str | int) -> "Scope":
        return replace(self, path=(*self.path, *keys))

    def report(self, message: str, *keys: str | int) -> None:
        trail = self.root.trail((*self.path, *keys))
        self.problems.add((trail[-1][1] if trail else self.root).place, tuple(key for key, _ in trail), message)

    @property
    def is_intact(self) -> bool:
        """False if a faulty entry was taken out here. That a key is absent then needs no second message."""
        trail = self.root.trail(self.path)
        return not (trail[-1][1] if trail else self.root).damaged

    def report_absence(self, message: str, *keys: str | int) -> None:
        if self.is_intact:
            self.report(message, *keys)

    def refer(self, name: str | None, known: Collection[str], noun: str, declared_in: "Scope") -> None:
        """Check a name that must have been declared."""
        if name is not None and name not in known and declared_in.is_intact:
            self.report(f"There is no {noun} {name!r}. {suggest(name, known)}")

    @contextmanager
    def catching(self, *keys: str | int) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            self.report(str(error), *keys)
