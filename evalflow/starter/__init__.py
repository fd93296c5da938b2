"""Writes a first config: guessed from a data file, or the bundled example."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from evalflow.core.resources import bundled
from evalflow.errors import ConfigError, suggest
from evalflow.spec.paths import is_url

if TYPE_CHECKING:
    from evalflow.starter.guessing import GuessedConfig


def refuse_to_overwrite(path: Path) -> None:
    if os.path.lexists(path):
        raise ConfigError(f"{path} exists, and was left as it is. Move it away, or choose another place with --output.")


def _create(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise ConfigError(f"{path} cannot be written: {error.strerror}. Choose another place with --output.") from None


def copy_example(config: Path, example: str) -> list[Path]:
    """Write a bundled example's config and data, and return the data files."""
    refuse_to_overwrite(config)
    folder = bundled("configs")
    examples = sorted(path.stem for path in folder.glob("*.yaml"))
    if example not in examples:
        raise ConfigError(f"There is no example {example!r}. {suggest(example, examples)}")
    text = (folder / f"{example}.yaml").read_bytes()
    datasets = yaml.safe_load(text)["datasets"].values()
    files = [dataset if isinstance(dataset, str) else dataset["path"] for dataset in datasets]
    data = {config.parent / name: (folder / name).read_bytes() for name in files}
    absent = {path: content for path, content in data.items() if not (path.is_file() and path.read_bytes() == content)}
    for path in absent:
        refuse_to_overwrite(path)
    for path, content in {**absent, config: text}.items():
        _create(path, content)
    return list(data)


def write_guess(config: Path, guessed: "GuessedConfig") -> None:
    from evalflow.starter.writing import config_text

    datasets = {name: keys | {"path": _as_seen_from(config, keys["path"])} for name, keys in guessed.datasets.items()}
    _create(config, config_text(datasets, guessed.evaluations).encode())


def _as_seen_from(config: Path, data: str) -> str:
    """Paths in a config are relative to it. Data outside its folder that was named by a full path keeps that."""
    folder = config.absolute().parent
    if is_url(data) or (Path(data).is_absolute() and not Path(data).is_relative_to(folder)):
        return data
    return Path(os.path.relpath(data, folder)).as_posix()
