"""Starts each job's worker when it is due, and sees what becomes of it."""

import multiprocessing
import signal
import time
import warnings
from collections.abc import Callable
from datetime import UTC, datetime

from filelock import BaseFileLock

from evalflow.errors import ConfigError
from evalflow.schedule import clock
from evalflow.schedule.job import Job
from evalflow.schedule.worker import INTERRUPTED, Outcome, work

# The clock is read this often and never slept through, so a suspended machine or a corrected clock loses no tick.
_POLL_SECONDS = 0.1
# After a stop is asked for, a run may finish; then it is interrupted; then killed. All within Docker's ten seconds.
_FINISH_SECONDS = 5
_INTERRUPT_SECONDS = 3
_SPAWN = multiprocessing.get_context("spawn")
_WAIT_INTERRUPTED = Outcome.error("The wait for data was interrupted. It goes on at the next start.")

Report = Callable[[Job, datetime, Outcome], None]


class _Worker:
    def __init__(self, job: Job, tick: datetime, crash: str | None = None) -> None:
        self.job = job
        self.tick = tick
        self.crash = crash
        self._reply, sending = _SPAWN.Pipe(duplex=False)
        self.process = _SPAWN.Process(target=work, args=(job, tick, crash, sending, warnings.showwarning))
        # Ctrl-C is for the scheduler, which decides what becomes of a run. The worker inherits that it is ignored.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self.process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
        sending.close()
        self._started = time.monotonic()

    def outcome(self) -> Outcome | str | None:
        """What the worker says, or why it died, or None while it is at work."""
        limit = self.job.schedule.timeout_minutes
        try:
            # A dead worker's pipe raises in `recv`, and on Windows already in `poll`.
            said: Outcome | None = self._reply.recv() if self._reply.poll() else None
        except (EOFError, OSError):
            self.end()
            cause = _cause(self.process.exitcode or 0)
            return f"The run crashed ({cause}). Check the machine's memory and the plugins."
        if said:
            self.end()
            return said
        if limit and not self.crash and time.monotonic() - self._started > limit * 60:
            self.process.kill()
            self.end()
            return f"The run was stopped after {limit:g} minutes. Raise `timeout_minutes`, or check the data's source."
        return None

    def end(self) -> None:
        self.process.join(_INTERRUPT_SECONDS)
        self.process.kill()
        self.process.join()
        self._reply.close()


def _cause(exit_code: int) -> str:
    return f"signal {-exit_code}, {signal.strsignal(-exit_code)}" if exit_code < 0 else f"exit code {exit_code}"


class Scheduler:
    def __init__(self, jobs: list[Job], report: Report) -> None:
        by_folder: dict[object, Job] = {}
        for job in jobs:
            if (other := by_folder.setdefault(job.folder, job)) is not job:
                raise ConfigError(f"{other.file} and {job.file} have the same name. Give each its own `name:`.")
        self._jobs = jobs
        self._report = report
        self._started = datetime.now(UTC)
        # By job. With `once`, it keeps only those that have more to do.
        self._next_look = dict.fromkeys(range(len(jobs)), self._started)
        self._waits: dict[int, tuple[datetime, BaseFileLock]] = {}  # the ticks whose data this process waits for
        self._workers: dict[int, _Worker] = {}
        self._stop_asked: float | None = None

    def stop(self) -> None:
        """Safe to call from a signal handler."""
        self._stop_asked = self._stop_asked or time.monotonic()

    def run(self, *, once: bool) -> None:
        try:
            self._start_due(once=once)
            while self._workers or (self._next_look and not self._stop_asked):
                time.sleep(_POLL_SECONDS)
                self._collect(once=once)
                if self._stop_asked and time.monotonic() - self._stop_asked > _FINISH_SECONDS:
                    break
                if not self._stop_asked:
                    self._start_due(once=once)
        finally:
            self._interrupt()

    def _start_due(self, *, once: bool) -> None:
        now = datetime.now(UTC)
        for index, look in list(self._next_look.items()):
            if index in self._workers or now < look:
                continue
            job = self._jobs[index]
            if once:
                del self._next_look[index]
            else:
                self._next_look[index] = clock.next_tick(job.schedule, now)
            if tick := job.due(self._started if once else now):
                self._workers[index] = _Worker(job, tick)
            else:  # another process may have run what this one waited for
                self._end_wait(index)

    def _collect(self, *, once: bool) -> None:
        for index, worker in list(self._workers.items()):
            if (outcome := worker.outcome()) is None:
                continue
            del self._workers[index]
            if isinstance(outcome, Outcome):
                self._report(worker.job, worker.tick, outcome)
                self._follow_up(index, worker.tick, outcome, once=once)
            elif worker.crash or self._stop_asked:
                self._report(worker.job, worker.tick, Outcome.error(worker.crash or outcome))
                self._end_wait(index)
            else:
                self._workers[index] = _Worker(worker.job, worker.tick, crash=outcome)

    def _follow_up(self, index: int, tick: datetime, outcome: Outcome, *, once: bool) -> None:
        """Plans the next try; or, after the last, a run for a tick that has come meanwhile."""
        job = self._jobs[index]
        wait = job.wait()
        if wait and job.schedule.retry and outcome.status in ("waiting", "skipped"):
            if index not in self._waits and (turn := job.turn_to_wait()):
                self._waits[index] = tick, turn
            # Calls from cron must not pile up behind the one that is waiting.
            if index in self._waits or not once:
                self._next_look[index] = wait.next_try(job.schedule.retry)
            return
        self._end_wait(index)
        now = self._started if once else datetime.now(UTC)
        if job.has_run(tick) and tick < clock.last_tick(job.schedule, now):
            self._next_look[index] = now

    def _end_wait(self, index: int) -> None:
        if index in self._waits:
            _, turn = self._waits.pop(index)
            turn.release()

    def _interrupt(self) -> None:
        for index, (tick, _) in list(self._waits.items()):
            self._end_wait(index)
            if index not in self._workers:
                self._report(self._jobs[index], tick, _WAIT_INTERRUPTED)
        for worker in self._workers.values():
            worker.process.terminate()
        for worker in self._workers.values():
            worker.end()
            self._report(worker.job, worker.tick, INTERRUPTED)
