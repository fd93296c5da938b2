"""One scheduled config, and its folder."""

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from evalflow.config.loader import Loaded, Overrides, load, load_part
from evalflow.config.model import ScheduleSpec
from evalflow.errors import ConfigError, EvalflowError
from evalflow.reports.files import write_atomically
from evalflow.runner import outputs
from evalflow.schedule import clock

_FOLDER_FORMAT = "%Y-%m-%dT%H%M%S%z"
_LAST_TICK = ".last-tick"


@dataclass(frozen=True)
class Job:
    file: Path
    vars: Mapping[str, str]
    schedule: ScheduleSpec
    label: str
    folder: Path

    @classmethod
    def load(cls, file: Path, output: Path, variables: Mapping[str, str]) -> "Job":
        loaded = load_part(file, ["schedule"], Overrides(vars=variables))
        if not loaded.config.schedule:
            raise ConfigError(f'{file} has no schedule. Add one, such as `schedule: {{cron: "0 6 * * *"}}`.')
        name = re.sub(r"[^\w-]+", "-", loaded.config.name)[:80]
        # Names that were altered, and runs with different variables, must not share a folder.
        is_distinct = name == loaded.config.name and not loaded.config.vars
        folder = output.absolute() / (name if is_distinct else f"{name}-{loaded.history_key[:8]}")
        label = " ".join([loaded.config.name, *(f"{key}={value}" for key, value in variables.items())])
        return cls(file, variables, loaded.config.schedule, loaded.secrets.hide_credentials(label), folder)

    @property
    def default_history(self) -> Path:
        return self.folder / "history.sqlite"

    def check(self) -> None:
        """Raises if the config could not run, whatever its data."""
        load(self.file, Overrides(vars=self.vars, default_history=self.default_history))

    def with_history(self) -> Loaded:
        return load_part(self.file, ["history"], Overrides(vars=self.vars, default_history=self.default_history))

    def folder_of(self, tick: datetime) -> Path:
        return self.folder / clock.local(self.schedule, tick).strftime(_FOLDER_FORMAT).replace("+0000", "Z")

    def has_run(self, tick: datetime) -> bool:
        with suppress(OSError, ValueError):
            return datetime.fromisoformat((self.folder / _LAST_TICK).read_text().strip()).astimezone(UTC) >= tick
        return False

    def mark_run(self, tick: datetime) -> None:
        write_atomically(self.folder / _LAST_TICK, tick.isoformat())

    @contextmanager
    def alone(self) -> Iterator[bool]:
        """Whether no other process is running this job. If so, none can until the block ends."""
        lock = FileLock(self.folder / ".lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            yield False
            return
        except OSError as error:
            raise EvalflowError(f"Cannot write in {self.folder}: {error.strerror}. Choose another --output.") from None
        try:
            yield True
        finally:
            lock.release()

    def update_latest(self, tick: datetime) -> None:
        """A copy and not a link, so that it survives Windows, object stores and uploads."""
        source, latest = self.folder_of(tick), self.folder / "latest"
        try:
            for name in outputs.FILES:
                write_atomically(latest / name, (source / name).read_text(encoding="utf-8"))
        except (OSError, EvalflowError):
            outputs.withdraw(latest)
            raise EvalflowError(
                f"Cannot copy {source} to {latest}. Check that the disk is writable and has room."
            ) from None

    def prune(self) -> None:
        """Remove the oldest dated folders, if the config asks for that."""
        dated = {}
        for folder in self.folder.iterdir():
            with suppress(ValueError):
                dated[folder] = datetime.strptime(folder.name, _FOLDER_FORMAT)
        for folder in sorted(dated, key=dated.__getitem__)[: -self.schedule.keep] if self.schedule.keep else []:
            shutil.rmtree(folder, ignore_errors=True)
