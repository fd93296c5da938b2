"""Lets a check of the loaded config name the line that it is about."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from evalflow.errors import ConfigError, suggest
from evalflow.spec.section import Problem
from evalflow.spec.tree import KeyPath, Node, Problems


@dataclass(frozen=True)
class Scope:
    root: Node
    problems: Problems
    path: KeyPath = ()

    def inside(self, *keys: str | int) -> "Scope":
        return replace(self, path=(*self.path, *keys))

    @property
    def node(self) -> Node:
        """The node here, or else the nearest one above."""
        trail = self.root.trail(self.path)
        return trail[-1][1] if trail else self.root

    def entries_of(self, key: str) -> list[tuple[str, "Scope"]]:
        """The entries of the mapping under this key, each with its name."""
        mapping = self.node.child(key)
        names = list(mapping.value) if mapping and isinstance(mapping.value, dict) else []
        return [(name, self.inside(key, name)) for name in names]

    def remove(self) -> None:
        """Takes this faulty entry out, so that the rest can still be checked."""
        replace(self, path=self.path[:-1]).node.remove(self.node)

    def refuse(self, message: str) -> None:
        self.report(message)
        self.remove()

    def report_all(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            if not problem.is_absence or (self.is_intact and self.inside(*problem.keys).is_intact):
                self.report(problem.message, *problem.keys)

    def report(self, message: str, *keys: str | int) -> None:
        trail = self.root.trail((*self.path, *keys))
        self.problems.add((trail[-1][1] if trail else self.root).place, tuple(key for key, _ in trail), message)

    @property
    def is_intact(self) -> bool:
        """False if a faulty entry was taken out here. That a key is absent then needs no second message."""
        return not self.node.damaged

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
