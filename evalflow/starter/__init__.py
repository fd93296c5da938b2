"""Writes a first config: guessed from a data file, or the bundled example."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

import yaml
from pydantic import ValidationError

from evalflow.core.resources import bundled
from evalflow.errors import ConfigError, listing, suggest
from evalflow.plugins.registry import Registry
from evalflow.spec.paths import is_url
from evalflow.spec.sections import DatasetSpec
from evalflow.starter.plan import guess_evaluation
from evalflow.starter.survey import survey
from evalflow.starter.writing import config_text, inline
from evalflow.tasks.hints import Guess


def _refuse_to_overwrite(path: Path) -> None:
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
    _refuse_to_overwrite(config)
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
        _refuse_to_overwrite(path)
    for path, content in {**absent, config: text}.items():
        _create(path, content)
    return list(data)


def write_guess(config: Path, data: str, target: str | None, options: Mapping[str, str]) -> list[str]:
    """Write a config for the data, and return a line about each guess."""
    _refuse_to_overwrite(config)
    try:
        spec = DatasetSpec.model_validate({"path": [data if is_url(data) else str(Path(data).absolute())], **options})
    except ValidationError as error:
        problem = error.errors()[0]
        raise ConfigError(f"The {problem['loc'][0]} is not usable: {problem['msg']}") from None
    found = survey(spec, Path(tempfile.gettempdir()))
    guesses = guess_evaluation(found, target, Registry().tasks)
    _create(config, config_text({"path": _as_seen_from(config, data), **options}, guesses).encode())
    lines = [_summary(guess) for guess in guesses if guess.key != "gates"]
    return [*lines, *(f"left out {name!r}: {error}" for name, error in found.unreadable.items())]


def _summary(guess: Guess) -> str:
    value = listing(map(inline, guess.value)) if guess.key == "models" else inline(guess.value)
    return f"{guess.key}: {value} ({guess.reason})"


def _as_seen_from(config: Path, data: str) -> str:
    """Paths in a config are relative to it. Data outside its folder that was named by a full path keeps that."""
    folder = config.absolute().parent
    if is_url(data) or (Path(data).is_absolute() and not Path(data).is_relative_to(folder)):
        return data
    return Path(os.path.relpath(data, folder)).as_posix()
