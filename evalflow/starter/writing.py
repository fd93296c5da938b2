"""Writes guesses as a commented config."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from evalflow.tasks.hints import Guess

_MODES = {
    "strict": "Strict: passes only if the whole confidence interval is on the allowed side.",
    "lenient": "Lenient: fails only if the data show a breach in some slice, allowing for the number of slices.",
}


def inline(value: Any) -> str:
    """YAML on one line. Text is quoted wherever a reader could take it for anything else."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{inline(key)}: {inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    if not isinstance(value, str):
        return str(value)
    if re.fullmatch(r"[\w./][\w./%-]*", value) and yaml.safe_load(value) == value:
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
        for gate in guess.value:
            yield f"  # {_MODES[gate['mode']]}"
            yield f"  - {inline(gate)}"


def config_text(dataset: Mapping[str, str], guesses: list[Guess]) -> str:
    lines = [
        "# Guessed from the data: check each line. `evalflow metrics` lists what else can be measured.",
        "datasets:",
        f"  data: {inline(dataset if len(dataset) > 1 else dataset['path'])}",
        "evaluations:",
        "  release:",
        *(f"    {line}" for guess in guesses for line in _lines(guess)),
    ]
    return "\n".join(lines) + "\n"
