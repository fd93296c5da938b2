"""What an exporter is."""

from collections.abc import Mapping
from typing import ClassVar

from evalflow.result.records import RunRecord
from evalflow.spec.section import Section


class Exporter(Section):
    """Subclass this, and give it a `name` and an `export`. Its fields are its keys in the config."""

    name: ClassVar[str]

    def check(self) -> None:
        """Raises if nothing could ever be exported, as when a library is missing. `evalflow validate` calls it."""

    def export(self, result: RunRecord, reports: Mapping[str, str]) -> None:
        """Called after every run, also one that ended in an error. `reports` has the text of each output file."""
        raise NotImplementedError(f"the exporter {self.name} has no method `export`")
