"""Which config a job's folder belongs to.

A folder is named for its config's `name`. A second config of that name would find every tick already run, and so would
never be evaluated. It is refused. The same config in a new place takes the folder over.
"""

import filecmp
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from evalflow.config.loader import Loaded, Overrides, load_part
from evalflow.core.git import ask_git, git_commit
from evalflow.errors import ConfigError, EvalflowError
from evalflow.history.store import config_path
from evalflow.reports.files import taking_turns, write_atomically
from evalflow.schedule.last_good import short_digest
from evalflow.spec.locations import mask_url
from evalflow.spec.secret_places import values_in
from evalflow.spec.tree import within

_OWNER = ".config.json"


class _Owner(BaseModel):
    file: str
    subjects: set[str]  # for each evaluation, a digest of its name, task and target


def claim_folder(folder: Path, file: Path, loaded: Loaded, variables: Mapping[str, str]) -> bool:
    """Note that the folder is this config's, and say whether it has changed hands. Raises if it is another's."""
    claimant = _Owner(file=config_path(file), subjects=_subjects(loaded))
    overrides = Overrides(vars=variables)
    with suppress(OSError):  # the run says so, if the folder cannot be written
        folder.mkdir(parents=True, exist_ok=True)
    with taking_turns(folder):
        owner = _owner_of(folder)
        is_free = owner is None or _has_given_up_the_name(owner, claimant, loaded.config.name, overrides)
        if owner and not is_free and not _is_same_config(owner, claimant, overrides):
            raise ConfigError(
                f"{owner.file} and {file} have the same name, {loaded.config.name!r}, so they would share {folder}. "
                f"Give each its own `name:`. If this config replaces that one, delete {folder / _OWNER}."
            )
        if claimant == owner or not claimant.subjects:  # a config without any is damaged
            return False
        with suppress(EvalflowError):
            write_atomically(folder / _OWNER, claimant.model_dump_json())
    return is_free


def _owner_of(folder: Path) -> _Owner | None:
    try:
        return _Owner.model_validate_json((folder / _OWNER).read_bytes())
    except (OSError, ValueError):
        return None


def _subjects(loaded: Loaded) -> set[str]:
    by_evaluation: dict[object, list[str]] = {}
    for path, value in values_in(loaded.written):
        if within(path, "evaluations.*.task", "evaluations.*.target"):
            by_evaluation.setdefault(path[1], []).append(str(value))
    return {short_digest(name, sorted(values)) for name, values in by_evaluation.items()}


def _has_given_up_the_name(owner: _Owner, claimant: _Owner, name: str, overrides: Overrides) -> bool:
    if owner.file == claimant.file:
        return False
    try:
        return load_part(owner.file, [], overrides).config.name != name
    except EvalflowError:
        return False


def _is_same_config(owner: _Owner, claimant: _Owner, overrides: Overrides) -> bool:
    if owner.file == claimant.file:
        return True
    if not owner.subjects & claimant.subjects:
        return False
    earlier = Path(owner.file)
    file = Path(claimant.file)
    was_moved = not os.path.lexists(earlier)
    return was_moved or _is_another_checkout(earlier, file) or _is_a_copy(earlier, file, overrides)


def _is_another_checkout(earlier: Path, file: Path) -> bool:
    """Whether they are one file of one git repository, at whatever commits."""
    place = ask_git(file.parent, "rev-parse", "--show-prefix")
    earlier_place = ask_git(earlier.parent, "rev-parse", "--show-prefix")
    if place is None or place != earlier_place or file.name != earlier.name:
        return False
    commit = git_commit(earlier.parent)
    if commit and ask_git(file.parent, "cat-file", "-t", commit):
        return True
    origin = _origin(file)  # a shallow clone does not know earlier commits
    return bool(origin) and origin == _origin(earlier)


def _origin(file: Path) -> str:
    """Without its login, which CI systems renew for each job."""
    return mask_url(ask_git(file.parent, "config", "--get", "remote.origin.url") or "")


def _is_a_copy(earlier: Path, file: Path, overrides: Overrides) -> bool:
    """The same text is not enough: its paths are relative, so in another folder it may read other data."""
    try:
        if earlier.read_bytes() != file.read_bytes():
            return False
        pairs = zip(_data_of(earlier, overrides), _data_of(file, overrides), strict=True)
        return all(old == new or filecmp.cmp(old, new, shallow=False) for old, new in pairs)
    except (OSError, EvalflowError):
        return False


def _data_of(file: Path, overrides: Overrides) -> list[str]:
    datasets = load_part(file, ["datasets"], overrides).config.datasets.values()
    paths = [path for dataset in datasets for path in dataset.path]
    return paths + [dataset.database.removeprefix("sqlite:///") for dataset in datasets if dataset.database]
