"""A whole run: load the config, evaluate, keep the result, write the reports, send the notices."""

import os
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from evalflow.config.loader import ConfigSource, Loaded, Overrides, load, load_part
from evalflow.config.model import EvaluationSpec
from evalflow.config.secrets import Secrets
from evalflow.context import Context, EarlierRun
from evalflow.data.sources import frames, one_version_of_each
from evalflow.errors import ConfigError, EvalflowError, suggest
from evalflow.evaluation import check_columns, evaluate
from evalflow.evaluation.asked import refuse_on_cluster
from evalflow.history import History, RunFacts
from evalflow.reports import check_templates, write_reports
from evalflow.result import Result
from evalflow.result.records import DatasetInfo, Evaluation, RunStatus
from evalflow.runner import outputs, provenance

_WORST_FIRST: tuple[RunStatus, ...] = ("failed", "passed", "ungated")
_UNFINISHED = "The run has not finished. It is still going on, or it was killed, as for lack of memory."


def run(
    config: ConfigSource,
    *,
    data: Mapping[str, Any] | None = None,
    output: str | os.PathLike[str] | None = None,
    vars: Mapping[str, object] | None = None,
    only: str | Collection[str] = (),
    run_date: date | str | None = None,
    new_baseline: bool = False,
    client: Any = None,
) -> Result:
    """Evaluate a config, which is a YAML file or a dict. A failed gate is a result; an error raises EvalflowError.

    `data` gives datasets by name, as Polars, pandas or Arrow tables or as paths. Reports are written only if `output`
    names a folder. `only` picks evaluations by name. `client` is a Dask client, or the address of a scheduler.
    """
    return Run(
        source=config,
        data={} if data is None else data,
        output=None if output is None else Path(output),
        vars={name: str(value) for name, value in (vars or {}).items()},
        only=[only] if isinstance(only, str) else only,
        run_date=run_date,
        new_baseline=new_baseline,
        client=client,
    ).execute()


@dataclass(kw_only=True)
class Run:
    source: ConfigSource
    data: Mapping[str, Any] = field(default_factory=dict)
    output: Path | None = None
    vars: Mapping[str, str] = field(default_factory=dict)
    only: Collection[str] = ()
    run_date: date | str | None = None
    new_baseline: bool = False
    client: Any = None
    default_history: Path | None = None
    # Says where to keep the error, and whom to tell, if the config does not load.
    last_good: Loaded | None = None
    on_loaded: Callable[[Loaded], None] = lambda _loaded: None
    progress: Callable[[str, float | None], None] = lambda _step, _share_done: None

    def __post_init__(self) -> None:
        self.written: dict[str, str] = {}  # the reports by file name, also when the run ends in an error
        self._started = datetime.now(UTC)
        self._overrides = Overrides(vars=self.vars, default_history=self.default_history)
        self._loaded: Loaded | None = None
        self._datasets: dict[str, DatasetInfo] = {}
        self._number: int | None = None  # in the history

    def execute(self) -> Result:
        try:
            with self._errors_explained():
                self._void_earlier_verdict()
                result = self._evaluate()
                self._keep(result)
                self._write(result)
        except (EvalflowError, KeyboardInterrupt) as error:
            self.record_error(str(error) or "The run was interrupted.")
            raise
        self._notify(result)
        return result

    def validate(self, *, columns: bool) -> dict[str, EvaluationSpec]:
        """Check the config and the data's columns, computing nothing and writing nothing."""
        with self._errors_explained():
            loaded, context = self._prepare()
            chosen = self._chosen(loaded)
            for name, spec in chosen.items() if columns else ():
                check_columns(name, spec, context)
            if loaded.config.notify:
                from evalflow.runner.notify import check_notices

                check_notices(loaded.config.notify)
        return chosen

    def record_error(self, message: str) -> None:
        """Put an error in every place where a verdict would have gone, as far as each still works."""
        if self.output:
            outputs.withdraw(self.output)
        with suppress(ConfigError):
            self._overrides = replace(self._overrides, run_date=_as_date(self.run_date))
        self._loaded = self._loaded or self.last_good or self._salvage()
        result = self._conclude("error", [], message.encode(errors="backslashreplace").decode())
        for step in (self._keep, self._write, self._notify):
            with suppress(Exception):  # the first error is the one to raise
                step(result)

    def _void_earlier_verdict(self) -> None:
        """A run that is killed cannot say so, so this is said beforehand. Readers find a whole file at every moment."""
        if self.output and outputs.exist(self.output):
            try:
                write_reports(self._conclude("error", [], _UNFINISHED), self.output)
            except EvalflowError:
                outputs.withdraw(self.output)

    def _salvage(self) -> Loaded | None:
        """A config that does not load may still say where to keep the error, and whom to tell."""
        for keys in (("history", "notify"), ("history",), ("notify",), ()):
            with suppress(EvalflowError):
                return load_part(self.source, keys, self._overrides)
        return None

    @contextmanager
    def _errors_explained(self) -> Iterator[None]:
        try:
            try:
                yield
            except (EvalflowError, KeyboardInterrupt):
                raise
            except BaseException as error:  # a panic in Polars, or a plugin's sys.exit(), is no Exception
                raise EvalflowError(f"The run stopped unexpectedly. {type(error).__name__}: {error}") from error
        except (EvalflowError, KeyboardInterrupt) as error:
            secrets = self._loaded.secrets if self._loaded else Secrets()
            if isinstance(self.client, str):
                secrets.add_location(self.client)
            secrets.scrub(error)
            raise

    def _prepare(self) -> tuple[Loaded, Context]:
        if not isinstance(self.data, Mapping):
            raise ConfigError('`data` maps names of datasets to tables. Write data={"holdout": table}.')
        files = {name: os.fspath(each) for name, each in self.data.items() if isinstance(each, str | os.PathLike)}
        tables = [name for name in self.data if name not in files]
        self._overrides = replace(self._overrides, run_date=_as_date(self.run_date), paths=files, frames=tables)
        loaded, registry = load(self.source, self._overrides)
        self._loaded = loaded
        self.on_loaded(loaded)
        if loaded.templates:
            check_templates(loaded.templates)
        if loaded.config.history:
            History(loaded).check()
        context = Context(
            config=loaded.config,
            registry=registry,
            run_date=self._overrides.run_date,
            scratch=_scratch_folder(),
            frames={name: frames.accept(name, self.data[name]) for name in tables},
            new_baseline=self.new_baseline,
            progress=self.progress,
            datasets_read=self._datasets,
        )
        return loaded, context

    def _chosen(self, loaded: Loaded) -> dict[str, EvaluationSpec]:
        evaluations = loaded.config.evaluations
        for name in self.only:
            if name not in evaluations:
                raise ConfigError(f"There is no evaluation {name!r}. {suggest(name, evaluations)}")
        return {name: spec for name, spec in evaluations.items() if name in self.only or not self.only}

    def _evaluate(self) -> Result:
        loaded, context = self._prepare()
        with one_version_of_each(), ExitStack() as stack:
            chosen = self._chosen(loaded)
            if self.new_baseline and not loaded.config.history:
                raise ConfigError("--new-baseline pins a run in the history. Add `history: FILE` to the config.")
            if self.client is not None:
                from evalflow.engine.cluster import connect

                for spec in chosen.values():
                    refuse_on_cluster(spec, context.registry)
                context.client = stack.enter_context(connect(self.client))
            evaluations = []
            for name, spec in chosen.items():
                context.references = {} if self.new_baseline else _earlier_runs(name, loaded, context.run_date)
                evaluations.append(evaluate(name, spec, context))
        return self._conclude(min((each.status for each in evaluations), key=_WORST_FIRST.index), evaluations)

    def _conclude(self, status: RunStatus, evaluations: list[Evaluation], error: str | None = None) -> Result:
        config = self._loaded.config if self._loaded else None
        fallback = Path(self.source).stem if isinstance(self.source, str | os.PathLike) else "evaluation"
        return Result(
            name=config.name if config else fallback,
            status=status,
            title=config.report.title if config else None,
            error=error,
            evaluations=evaluations,
            provenance=provenance.describe(
                self._loaded, self._started, self._overrides.run_date, self._datasets.values()
            ),
        )

    def _keep(self, result: Result) -> None:
        if self._loaded and self._loaded.config.history:
            history = History(self._loaded)
            facts = RunFacts(self.new_baseline, sorted(set(self.only)), self.output.name if self.output else None)
            # A run whose reports could not be written is an error after all, and must not serve as a baseline.
            self._number = history.add(result, facts, replacing=self._number)
            history.add_trends(result, self._number)

    def _write(self, result: Result) -> None:
        if self.output:
            templates = self._loaded.templates if self._loaded else None
            self.written = write_reports(result, self.output, templates=templates)

    def _notify(self, result: Result) -> None:
        if self._loaded and self._loaded.config.notify:
            from evalflow.runner.notify import send_notices

            before = None
            if self._number and any(notice.when == "changed" for notice in self._loaded.config.notify):
                with suppress(EvalflowError):  # a damaged earlier run must not stop this one's notice
                    before = History(self._loaded).record_before(self._number)
            send_notices(self._loaded.config.notify, result, before)


def _earlier_runs(evaluation: str, loaded: Loaded, run_date: date) -> dict[str, EarlierRun]:
    """The runs that the evaluation's gates compare with, by `against`."""
    found: dict[str, EarlierRun] = {}
    for against in {gate.against for gate in loaded.config.evaluations[evaluation].gates if gate.against}:
        if record := History(loaded).reference(against, evaluation, run_date):
            from evalflow.history.changes import changes_since

            found[against] = EarlierRun(record, changes_since(record, evaluation, loaded, run_date))
    return found


def _scratch_folder() -> Path:
    """The system's own. A run makes no folder in it, and only files without a name, which a kill cannot leave."""
    try:
        return Path(tempfile.gettempdir())
    except OSError:
        raise EvalflowError("There is no temporary folder. Set TMPDIR to one that is writable and has room.") from None


def _as_date(given: date | str | None) -> date:
    try:
        return date.today() if given is None else datetime.fromisoformat(str(given)).date()
    except ValueError:
        raise ConfigError(f"The run date {given!r} is not a date. Write it as YYYY-MM-DD.") from None
