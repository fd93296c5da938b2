"""Waivers for gates that come from a shared file, which one config must not change for all."""

from evalflow.errors import ConfigError, suggest
from evalflow.spec.tree import KeyPath, Node, Problems


def attach_waivers(waivers: Node | None, gates: list[Node], path: KeyPath, problems: Problems) -> None:
    """Each waiver names its gate under `gate`. Its other keys are checked with the gate's own waivers."""
    if waivers is None:
        return
    for waiver in waivers.value if isinstance(waivers.value, list) else [waivers]:
        try:
            gate = _gate_named_by(waiver, gates)
        except ConfigError as error:
            problems.add(waiver.place, (*path, "waivers"), str(error))
            continue
        rest = {key: node for key, node in waiver.entries() if key != "gate"}
        own = gate.value.setdefault("waivers", Node([], waiver.place))
        if isinstance(own.value, list):  # anything else is reported with the gate
            own.value.append(Node(rest, waiver.place))


def _gate_named_by(waiver: Node, gates: list[Node]) -> Node:
    wanted = _text(waiver, "gate")
    if wanted is None:
        raise ConfigError("Say which of the included gates this waives: add `gate`, with its name or its metric.")
    by_name = [gate for gate in gates if _text(gate, "name") == wanted]
    found = by_name or [gate for gate in gates if _text(gate, "metric") == wanted]
    if len(found) > 1:
        raise ConfigError(f"Several included gates are on {wanted}. Give them a `name`, and name one here.")
    if not found:
        known = (_text(gate, "name") or _text(gate, "metric") for gate in gates)
        raise ConfigError(f"No included gate is called {wanted!r}. {suggest(wanted, filter(None, known))}")
    return found[0]


def _text(node: Node, key: str) -> str | None:
    child = node.child(key)
    return child.value if child and isinstance(child.value, str) else None
