"""Validates each entry of `export` with the keys of its exporter."""

from collections.abc import Mapping

from evalflow.config import shape
from evalflow.exporters.exporter import Exporter
from evalflow.spec.scope import Scope
from evalflow.spec.tree import Node


def take_exporters(scope: Scope, kinds: Mapping[str, type[Exporter]]) -> list[Exporter]:
    """Those without faults. The key is then taken out of the tree, as only a plugin knows what it may hold."""
    listed = scope.node.child("export")
    if listed is None:
        return []
    if not isinstance(listed.value, list):
        listed.value = [Node(listed.value, listed.place)]
    exporters = []
    for index, entry in listed.entries():
        if isinstance(entry.value, str):  # a bare name
            entry.value = {entry.value: Node({}, entry.place)}
        if not isinstance(entry.value, dict) or len(entry.value) != 1:
            scope.report("Expected one exporter with its keys, such as {mlflow: {experiment: churn}}.", "export", index)
            continue
        (name,) = entry.value
        if name not in kinds:
            scope.report(shape.not_among(name, kinds), "export", index)
        elif exporter := shape.validate(kinds[name], scope.inside("export", index, name)):
            exporters.append(exporter)
    del scope.node.value["export"]
    return exporters
