"""Writes guesses as a commented config."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from evalflow.tasks.hints import Guess

_ABOUT_GATES = [
    "Strict: passes only if the whole confidence interval is on the allowed side.",
    "Lenient: fails only if the data show a breach. It is used where this file is too small to prove the bound.",
]


def inline(value: Any) -> str:
    """YAML on one line. Text is quoted wherever a reader could take it for anything else."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{inline(key)}: {inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    if not isinstance(value, str):
        return str(value)
    if re.fullmatch(r"[\w./]([\w./% -]*[\w./%-])?", value) and yaml.safe_load(value) == value:
        return value
    return json.dumps(value, ensure_ascii=not value.isprintable())


def _lines(guess: Guess) -> Iterator[str]:
    if guess.key not in ("models", "gates"):
        yield f"{guess.key}: {inline(guess.value)}  # {guess.reason}"
        return
    yield f"{guess.key}:  # {guess.reason}"
    if guess.key == "models":
        yield from (f"  {inline(name)}: {inline(model)}" for name, model in guess.value.items())
    else:
        yield from (f"  # {line}" for line in _ABOUT_GATES)
        yield from (f"  - {inline(gate)}" for gate in guess.value)


def config_text(datasets: Mapping[str, Mapping[str, Any]], evaluations: Mapping[str, list[Guess]]) -> str:
    lines = [
        "# Guessed from the data: check each line. `evalflow metrics` lists what else can be measured.",
        "datasets:",
    ]
    lines += [f"  {name}: {inline(keys if len(keys) > 1 else keys['path'])}" for name, keys in datasets.items()]
    lines.append("evaluations:")
    for name, guesses in evaluations.items():
        lines += [f"  {name}:", *(f"    {line}" for guess in guesses for line in _lines(guess))]
    return "\n".join(lines) + "\n"
