"""Which model is the baseline. A wrong guess would let a worse model pass, so only the names may tell."""

import re

from evalflow.data.vocabulary import says
from evalflow.errors import ConfigError, suggest
from evalflow.tasks.hints import Guess

_VERSION = re.compile(r"(?i)(.*?(?:(?<![a-z])v|version)[-_ ]?)(\d+(?:[._]\d+)*)(\D*)")


def find_baseline(models: list[str], named: str | None) -> Guess | None:
    if named is not None:
        if named not in models or len(models) < 2:
            advice = suggest(named, models) if len(models) > 1 else "Name the models' columns with --model."
            raise ConfigError(f"--baseline must be one of two models or more, and {named!r} is not. {advice}")
        return Guess("baseline", named, "as you named it")
    if len(models) < 2:
        return None
    not_new = [name for name in models if not says(name, "newcomer")]
    incumbents = [name for name in not_new if says(name, "incumbent")]
    rivals = [name for name in not_new if not says(name, "yardstick")]
    for found, reason in (
        (incumbents, "its name says that it is the one in use"),
        (rivals if len(not_new) < len(models) else [], "the others' names say that they are new"),
        (_earlier(rivals), "the earlier version"),
        ([name for name in not_new if name not in rivals], "its name says that it is a yardstick"),
    ):
        if found:
            return Guess("baseline", found[0], reason) if len(found) == 1 else None
    return None


def _earlier(names: list[str]) -> list[str]:
    """Of two versions. Of three, either of the earlier ones may be in use."""
    matches = [match for name in names if (match := _VERSION.fullmatch(name))]
    if len(matches) != 2 or len(names) != 2 or matches[0].group(1, 3) != matches[1].group(1, 3):
        return []
    return [min(matches, key=lambda match: [int(part) for part in re.split("[._]", match[2])])[0]]
