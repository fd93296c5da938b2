"""The datasets of one run, wherever they come from."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalflow import sources
from evalflow.data.sharing import SharedDatasets
from evalflow.result.records import DatasetInfo
from evalflow.spec.sections import DatasetSpec


@dataclass(frozen=True, kw_only=True)
class Catalog:
    specs: Mapping[str, DatasetSpec]
    scratch: Path  # where temporary files go; they must have no name, so that a killed run leaves none
    frames: Mapping[str, object] = field(default_factory=dict)  # datasets handed over in Python
    client: Any = None  # a Dask client, to read them on a cluster
    shared: SharedDatasets = field(default_factory=SharedDatasets)
    opened: dict[str, DatasetInfo] = field(default_factory=dict)  # filled as they are read, for the provenance

    def column_names(self, name: str, expected: Collection[str]) -> list[str]:
        """The `expected` names help to find a header below title rows."""
        return sources.column_names(name, self.specs[name], frame=self.frames.get(name), expected=expected)
