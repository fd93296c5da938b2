"""Which values of a config are secret. That follows from where a value stands, whatever it looks like."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from evalflow.spec.locations import MASK, REFERENCE, is_secret_name, mask_database, mask_url
from evalflow.spec.sections import Config, DatasetSpec
from evalflow.spec.tree import PARAMS, KeyPath, at, within

# Gives a value as it may be shown.
Masking = Callable[[str], str]

_HARMLESS_STORAGE_OPTION = re.compile(
    r"region|endpoint|bucket|allow_|anon|skip_|timeout|virtual|retries", re.IGNORECASE
)
# A variable that is used here says what is evaluated, so it is no secret, though a URL may hold it too.
_NAMING_PLACES = ("name", "evaluations", *(f"datasets.*.{key}" for key in ("path", "query", "filter", "columns")))


def mask_whole(text: str) -> str:
    is_harmless = re.fullmatch(f"{REFERENCE}|true|false|", text, re.IGNORECASE)
    return text if is_harmless else MASK


def _mask_part_of_database(text: str) -> str:
    """For a variable that may be a whole URI, or only a host or a name in one."""
    return mask_database(text) if re.search(r"[@=]|\w\w:/", text) else text


def masking_at(path: KeyPath) -> Masking:
    key = str(path[-1]) if path else ""
    if within(path, "notify"):
        return mask_url if key == "when" else mask_whole
    if within(path, "export"):
        return _masking_of_export(path)
    if within(path, "datasets.*.storage_options"):
        return _masking_of_storage_option(key)
    if within(path, "datasets.*.database"):
        return mask_database
    if any(str(part).startswith("x-") for part in path) and not within(path, "vars"):
        return _masking_of_shared_part(path)
    if within(path, "vars", "datasets.*.parameters", PARAMS) and is_secret_name(key):
        return mask_whole
    return mask_url


def _masking_of_export(path: KeyPath) -> Masking:
    """Nothing is known of a plugin's keys, so all their values are secret."""
    exporter, *keys = [part for part in path[1:] if isinstance(part, str)] or [""]
    if exporter == "mlflow" and keys == ["tracking_uri"]:
        return mask_database
    is_a_name = exporter == "mlflow" and keys and keys[0] in ("experiment", "run_name", "run_id", "tags")
    return mask_url if not keys or (is_a_name and not is_secret_name(keys[-1])) else mask_whole


def _masking_of_storage_option(key: str) -> Masking:
    return mask_url if _HARMLESS_STORAGE_OPTION.search(key) and not is_secret_name(key) else mask_whole


def _masking_of_shared_part(path: KeyPath) -> Masking:
    """Under an `x-` key. A value that an alias puts in a secret place is found there; this is for the unused ones."""
    *parents, key = [part.removeprefix("x-") for part in path if isinstance(part, str)]
    if "storage_options" in parents:
        return _masking_of_storage_option(key)
    if key in ("database", "tracking_uri"):
        return mask_database
    is_notice = key == "url" or ("notify" in (*parents, key) and key != "when")
    return mask_whole if is_notice or (key != "key" and is_secret_name(key)) else mask_url


def is_under_unknown_key(path: KeyPath) -> bool:
    """It may be a misspelt `database` or `notify`."""
    if any(str(part).startswith("x-") for part in path):
        return False
    if within(path, "datasets.*.*"):
        return isinstance(path[2], str) and path[2] not in DatasetSpec.model_fields
    return bool(path) and path[0] not in Config.model_fields


def values_in(written: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str | None]]:
    """Every value of a config that is given as mappings and lists, with its place."""
    if isinstance(written, Mapping):
        for key, each in written.items():
            yield from values_in(each, (*path, str(key)))
    elif isinstance(written, list | tuple):
        for index, each in enumerate(written):
            yield from values_in(each, (*path, index))
    else:
        yield path, None if written is None else str(written)


def names_in(text: str) -> set[str]:
    """The names that the templates in a text mention. `env.NAME` is one name."""
    templates = " ".join(re.findall(r"\{[{%].*?[}%]\}", text, re.DOTALL))
    templates = re.sub(r"""env\[['"](\w+)['"]\]""", r"env.\1", templates)
    return set(re.findall(r"(?<![\w.])(?:env\.)?\w+", templates))


def maskings_of_variables(written: Mapping[str, Any]) -> dict[str, Masking]:
    """A variable is as secret as the places that it is put in, directly or through other variables."""
    uses = defaultdict[str, set[Masking]](set)
    naming: set[str] = set()

    def masking_of(name: str) -> Masking:
        if is_secret_name(name) or (mask_whole in uses[name] and name not in naming):
            return mask_whole
        return _mask_part_of_database if uses[name] & {mask_database, _mask_part_of_database} else mask_url

    def follow(text: str, masking: Masking, *, is_naming: bool) -> None:
        shown = names_in(masking(text))
        for name in names_in(text):
            uses[name].add(masking if name in shown else mask_whole)
        naming.update(shown if is_naming and masking is not mask_whole else ())

    values = [(path, text) for path, text in values_in(written) if text]
    for path, text in values:
        if not within(path, "vars"):
            masking = mask_whole if is_under_unknown_key(path) else masking_at(path)
            follow(text, masking, is_naming=within(path, *_NAMING_PLACES) or at(path, "datasets.*"))
    for path, text in reversed(values):  # a variable uses only those above it
        if at(path, "vars.*"):
            name = str(path[1])
            follow(text, masking_of(name), is_naming=name in naming)
    return {name: masking_of(name) for name in list(uses)}
