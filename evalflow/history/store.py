"""The runs of one config, with one set of values for its variables."""

import json
import os
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from evalflow.config.loader import Loaded
from evalflow.errors import ConfigError, EvalflowError
from evalflow.history import trends
from evalflow.history.database import transaction
from evalflow.history.trends import Point
from evalflow.reports.verdict import summarise
from evalflow.result.figures import Figure
from evalflow.result.records import ESTIMATED, Evaluation, RunRecord
from evalflow.result.stored import dump_bytes, parse

_COMPRESSION_LEVEL = 3  # the highest of zlib's fast levels
_POINTS = "SELECT run, run_date, evaluation, metric, model, value, low, high, bounds FROM runs JOIN points USING (run)"


class RunFacts(NamedTuple):
    """How a run was made."""

    pinned: bool
    only: list[str]  # empty if all evaluations ran
    folder: str | None  # the name of its output folder
    config_file: str = ""  # as `config_path` gives it
    supplied: Sequence[str] = ()  # the datasets that came from `--dataset` or `data=`


class PastRun(NamedTuple):
    run: int
    run_date: str
    started: str
    status: str
    reason: str
    pinned: bool
    folder: str | None
    only: list[str]
    config_file: str | None = None  # None where the history does not say
    supplied: Sequence[str] = ()


def config_path(file: Path | None) -> str:
    """One spelling for each config file. Empty for a config that was given in Python."""
    return os.path.realpath(file).encode(errors="backslashreplace").decode() if file else ""


def reason_of(record: RunRecord) -> str:
    return record.error or summarise(record).reason


class History:
    def __init__(self, loaded: Loaded) -> None:
        if not loaded.config.history:
            raise ConfigError("This config keeps no history. Add `history: history.sqlite` to it.")
        self.file = Path(loaded.config.history)
        self._key = loaded.history_key
        self._config = loaded.config

    def check(self) -> None:
        """Raises if the file is not one that a run could be added to."""
        self._query("SELECT 1")

    def add(self, record: RunRecord, facts: RunFacts, *, replacing: int | None = None) -> int:
        """Keep a run, and return its number. Trends follow from the runs, and examples must not outlive reports."""
        evaluations = [replace(each, trends=[], examples=[]) for each in record.evaluations]
        # Before the transaction, as other runs wait while it lasts.
        whole = zlib.compress(dump_bytes(replace(record, evaluations=evaluations)), _COMPRESSION_LEVEL)
        day = record.provenance.run_date
        pinned = facts.pinned and record.status != "error"
        reason = reason_of(record)
        with transaction(self.file, writing=True) as database:
            if replacing:
                database.execute("DELETE FROM runs WHERE run = ?", [replacing])
            row = (replacing, self._key, record.name, day, record.provenance.started, record.status, reason, pinned)
            (run,) = database.execute(
                "INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING run",
                (*row, json.dumps(facts.only), facts.folder),
            ).fetchone()
            database.execute("INSERT INTO results VALUES (?, ?)", (run, whole))
            database.execute(
                "INSERT INTO origins VALUES (?, ?, ?)", (run, facts.config_file, json.dumps(facts.supplied))
            )
            for each in record.evaluations:
                database.execute(
                    "INSERT INTO evaluations VALUES (?, ?, ?, ?, ?, ?)",
                    (self._key, each.name, day, run, each.status, pinned),
                )
                database.executemany("INSERT INTO points VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", self._points(run, each))
        return int(run)

    def _points(self, run: int, evaluation: Evaluation) -> Iterator[tuple[object, ...]]:
        followed = trends.followed(evaluation, self._config.evaluations[evaluation.name])
        for position, (measured, bounds) in enumerate(followed):
            numbers = (measured.value, measured.low, measured.high)
            yield run, evaluation.name, measured.metric, position, measured.model, *numbers, json.dumps(bounds)

    def runs(self) -> list[PastRun]:
        """Newest first."""
        rows = self._query(
            """SELECT run, run_date, started, status, reason, pinned, folder, only FROM runs
            WHERE key = :key ORDER BY run_date DESC, run DESC"""
        )
        origins = self._origins()
        return [
            PastRun(run, day, started, status, reason, bool(pinned), folder, json.loads(only), *origins.get(run, ()))
            for run, day, started, status, reason, pinned, folder, only in rows
        ]

    def _origins(self) -> dict[int, tuple[str, list[str]]]:
        """The config file and the supplied datasets of each run for which they were kept."""
        if not self._query("SELECT 1 FROM sqlite_master WHERE name = 'origins'"):
            return {}
        rows = self._query("SELECT run, config_file, supplied FROM runs JOIN origins USING (run) WHERE key = :key")
        return {run: (config_file, json.loads(supplied)) for run, config_file, supplied in rows}

    def record(self, run: int) -> RunRecord:
        rows = self._query(
            "SELECT zlib_json FROM runs JOIN results USING (run) WHERE key = :key AND run = :run", run=run
        )
        if not rows:
            raise ConfigError(f"The history has no run {run} of this config. `evalflow history` lists the runs.")
        try:
            return parse(RunRecord, zlib.decompress(rows[0][0]), f"Run {run} of {self.file}")
        except zlib.error:
            raise EvalflowError(f"Run {run} of {self.file} is damaged. Restore the file from a backup.") from None

    def record_with_trends(self, run: int) -> RunRecord:
        record = self.record(run)
        self.add_trends(record, run)
        return record

    def reference(self, against: str, evaluation: str, day: date) -> RunRecord | None:
        """The run that a gate compares with. Runs that lack the evaluation are passed over.

        `last_passed` follows the run date, so a backfill is neither judged by the future nor the measure of it. It
        looks no further back than the last `--new-baseline`.
        """
        among = "FROM evaluations WHERE key = :key AND evaluation = :evaluation"
        queries = {
            "pinned": f"SELECT run {among} AND pinned ORDER BY run DESC LIMIT 1",
            "last_passed": f"""WITH pin AS (
                    SELECT coalesce(max(run), 0) AS number, coalesce(run_date, '') AS day
                    {among} AND pinned AND run_date <= :day
                )
                SELECT run {among} AND status = 'passed'
                AND run >= (SELECT number FROM pin) AND run_date BETWEEN (SELECT day FROM pin) AND :day
                ORDER BY run_date DESC, run DESC LIMIT 1""",
        }
        rows = self._query(queries[against], evaluation=evaluation, day=day.isoformat())
        return self.record(rows[0][0]) if rows else None

    def record_before(self, run: int) -> RunRecord | None:
        """The last run of the same evaluations, up to the same run date."""
        rows = self._query(
            """SELECT earlier.run FROM runs AS this JOIN runs AS earlier USING (key, only)
            WHERE this.run = :run AND earlier.run < :run AND earlier.run_date <= this.run_date
            ORDER BY earlier.run_date DESC, earlier.run DESC LIMIT 1""",
            run=run,
        )
        return self.record(rows[0][0]) if rows else None

    def metrics(self) -> list[str]:
        return [
            metric
            for (metric,) in self._query("SELECT DISTINCT metric FROM runs JOIN points USING (run) WHERE key = :key")
        ]

    def values(self, metric: str) -> list[Point]:
        """A metric on the whole dataset in every run, newest first."""
        order = "ORDER BY run_date DESC, run DESC, evaluation, position"
        return [
            Point(*row)
            for row in self._query(f"{_POINTS} WHERE key = :key AND metric = :metric {order}", metric=metric)
        ]

    def add_trends(self, record: RunRecord, run: int) -> None:
        """Give a run's evaluations the trends as they stood when it was made."""
        for evaluation in record.evaluations:
            evaluation.trends = self._trends(evaluation.name, record.provenance.run_date, run)

    def latest_trends(self) -> list[Evaluation]:
        """Each evaluation as it was last run, with the trends of all runs."""
        rows = self._query("SELECT evaluation, max(run) FROM evaluations WHERE key = :key GROUP BY 1")
        ((last_day, last_run),) = self._query("SELECT max(run_date), max(run) FROM runs WHERE key = :key")
        return [
            replace(each, trends=self._trends(name, last_day, last_run))
            for name, run in rows
            for each in self.record(run).evaluations
            if each.name == name
        ]

    def _trends(self, evaluation: str, day: str, run: int) -> list[Figure]:
        rows = self._query(
            f"""WITH shown AS (
                SELECT max(run) AS run, run_date FROM evaluations
                WHERE key = :key AND evaluation = :evaluation AND run_date <= :day AND run <= :run
                GROUP BY run_date ORDER BY run_date DESC LIMIT {trends.MOST_DATES}
            ), charted AS (
                SELECT metric FROM points
                WHERE run = (SELECT run FROM shown ORDER BY run_date DESC LIMIT 1) AND evaluation = :evaluation
                GROUP BY metric ORDER BY min(position) LIMIT {trends.MOST_CHARTS}
            )
            {_POINTS} WHERE run IN (SELECT run FROM shown) AND evaluation = :evaluation
            AND (metric IN charted OR :estimated || metric IN charted)
            ORDER BY run_date DESC, position""",
            evaluation=evaluation,
            day=day,
            run=run,
            estimated=ESTIMATED,
        )
        points = [Point(*row) for row in rows]
        return trends.charts(points, self._bad_days(evaluation, points[-1].run_date, day, run)) if points else []

    def _bad_days(self, evaluation: str, first: str, last: str, run: int) -> dict[str, str]:
        """`failed` where the evaluation's last run for a date failed, and `error` where no run got so far."""
        rows = self._query(
            """SELECT run_date, 'error', 0 FROM runs
            WHERE key = :key AND status = 'error' AND run_date BETWEEN :first AND :last AND run <= :run
            UNION ALL SELECT run_date, status, run FROM evaluations
            WHERE key = :key AND evaluation = :evaluation AND run_date BETWEEN :first AND :last AND run <= :run
            ORDER BY 3""",
            evaluation=evaluation,
            first=first,
            last=last,
            run=run,
        )
        statuses = {day: status for day, status, _ in rows}
        return {day: status for day, status in statuses.items() if status in ("failed", "error")}

    def _query(self, sql: str, **values: object) -> list[Any]:
        with transaction(self.file) as database:
            return database.execute(sql, {"key": self._key, **values}).fetchall()
