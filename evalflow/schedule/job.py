"""One scheduled config, and its folder."""

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from evalflow.config.loader import Loaded, Overrides, load, load_part
from evalflow.errors import ConfigError, EvalflowError
from evalflow.reports.files import write_atomically
from evalflow.schedule import clock
from evalflow.schedule.last_good import LastGood, Memory, command_digest, part_for_notices, short_digest
from evalflow.schedule.ownership import claim_folder
from evalflow.schedule.waiting import Wait
from evalflow.spec.sections import ScheduleSpec

_FOLDER_FORMAT = "%Y-%m-%dT%H%M%S%z"
_LONGEST_NAME = 80  # leaves room in the 260 characters of a path on Windows
_LAST_TICK = ".last-tick"
_WAIT = ".waiting.json"
_FAULT_TOLD = ".fault-told"


@dataclass(frozen=True)
class Job:
    file: Path
    vars: Mapping[str, str]
    schedule: ScheduleSpec
    label: str
    folder: Path
    naming: str = ""  # a digest of `name` and `vars` as they are written; empty if the config did not load
    fault: EvalflowError | None = None  # why the config did not load, if the job is known from when it last did
    at_start: LastGood | None = None  # what a service knows, even where it cannot store it

    @classmethod
    def load(cls, file: Path, output: Path, variables: Mapping[str, str], *, whole: bool = False) -> "Job":
        """With `whole`, any fault of the config counts, and not only one that hides the schedule."""
        output = output.absolute()
        good = Memory(file, variables, output).recall()
        try:
            head = load_part(file, ["schedule"], Overrides(vars=variables))
            job = cls._of(head, file, output, variables)
            is_renamed = good is not None and good.folder != job.folder.name  # or damaged, so that it seems so
            if whole or is_renamed:
                loaded, _ = load(file, job._overrides)
                job = replace(job, at_start=job.as_good(loaded))
        except EvalflowError as fault:
            if good is None:
                raise
            return cls(file, variables, good.schedule, good.label, output / good.folder, fault=fault)
        if claim_folder(job.folder, file, head, variables):
            with suppress(OSError):  # that tick was another config's
                (job.folder / _LAST_TICK).unlink()
        if job.at_start:
            with suppress(EvalflowError):  # each run tries again, and warns
                job.remember(loaded)
        with suppress(OSError):
            (job.folder / _FAULT_TOLD).unlink()
        return job

    @classmethod
    def _of(cls, loaded: Loaded, file: Path, output: Path, variables: Mapping[str, str]) -> "Job":
        if not loaded.config.schedule:
            raise ConfigError(f'{file} has no schedule. Add one, such as `schedule: {{cron: "0 6 * * *"}}`.')
        name = re.sub(r"[^\w-]+", "-", loaded.config.name)[:_LONGEST_NAME]
        # Names that were altered, and runs with different variables, must not share a folder.
        is_distinct = name == loaded.config.name and not loaded.config.vars
        folder = output / (name if is_distinct else f"{name}-{loaded.history_key[:8]}")
        label = " ".join([loaded.config.name, *(f"{key}={loaded.shown_vars[key]}" for key in variables)])
        naming = short_digest(loaded.written.get("name"), loaded.written.get("vars"))
        return cls(file, variables, loaded.config.schedule, label, folder, naming)

    @property
    def command(self) -> str:
        return command_digest(self.file, self.vars)

    @property
    def default_history(self) -> Path:
        return self.folder / "history.sqlite"

    @property
    def _overrides(self) -> Overrides:
        return Overrides(vars=self.vars, default_history=self.default_history)

    @property
    def _memory(self) -> Memory:
        return Memory(self.file, self.vars, self.folder.parent)

    def as_good(self, loaded: Loaded) -> LastGood:
        return LastGood(
            folder=self.folder.name,
            label=self.label,
            name=loaded.config.name,
            schedule=self.schedule,
            history=loaded.config.history if "history" in loaded.written else None,
            history_key=loaded.history_key,
            shown_vars=loaded.shown_vars,
            for_notices=part_for_notices(loaded),
        )

    def remember(self, loaded: Loaded) -> None:
        self._memory.keep(self.as_good(loaded), loaded.secrets)

    def last_good(self) -> Loaded | None:
        good = self._memory.recall() or self.at_start
        if good is None or good.folder != self.folder.name:  # under another name, it was another job
            return None
        if good.for_notices is None and self.at_start:
            good.for_notices = self.at_start.for_notices
        return good.as_loaded(self.file, self.vars, self.default_history)

    def with_history(self) -> Loaded:
        """Says where the job's runs are kept: where its last one was, whatever has become of the config since."""
        return self.last_good() or load_part(self.file, ["history"], self._overrides)

    def due(self, now: datetime) -> datetime | None:
        """The tick to run now. Only the latest is run, however many were missed, after any that is waited for."""
        if wait := self.wait():
            return wait.tick
        tick = clock.last_tick(self.schedule, now)
        if not self.has_run(tick):
            return tick
        # A broken config may have had its schedule changed as well, so the news does not wait for the next tick.
        is_news = self.fault is not None and not (self.folder / _FAULT_TOLD).exists()
        return now if is_news else None

    def folder_of(self, tick: datetime) -> Path:
        return self.folder / clock.local(self.schedule, tick).strftime(_FOLDER_FORMAT).replace("+0000", "Z")

    def has_run(self, tick: datetime) -> bool:
        with suppress(OSError, ValueError):
            return datetime.fromisoformat((self.folder / _LAST_TICK).read_text().strip()).astimezone(UTC) >= tick
        return False

    def mark_run(self, tick: datetime) -> None:
        write_atomically(self.folder / _LAST_TICK, tick.isoformat())
        if self.fault:
            write_atomically(self.folder / _FAULT_TOLD, "")
        (self.folder / _WAIT).unlink(missing_ok=True)

    def wait(self) -> Wait | None:
        """Of a tick that has been tried, and whose data had not arrived."""
        try:
            wait = Wait.model_validate_json((self.folder / _WAIT).read_bytes())
        except (OSError, ValueError):
            return None
        return None if self.has_run(wait.tick) else wait

    def mark_waiting(self, wait: Wait) -> None:
        write_atomically(self.folder / _WAIT, wait.model_dump_json())

    def turn_to_wait(self) -> BaseFileLock | None:
        """A lock that is held, unless another process is waiting for this job's data already."""
        lock = FileLock(self.folder / ".waiting.lock", blocking=False)
        try:
            lock.acquire()
        except OSError:  # as a timeout is
            return None
        return lock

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

    def dated_folders(self) -> list[Path]:
        """Oldest first."""
        ticks = {}
        for folder in self.folder.iterdir():
            with suppress(ValueError):
                ticks[folder] = datetime.strptime(folder.name, _FOLDER_FORMAT)
        return sorted(ticks, key=ticks.__getitem__)

    def prune(self) -> None:
        """Remove the oldest dated folders, if the config asks for that."""
        if self.schedule.keep:
            for folder in self.dated_folders()[: -self.schedule.keep]:
                shutil.rmtree(folder, ignore_errors=True)
