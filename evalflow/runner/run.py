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
from evalflow.data.catalog import Catalog
from evalflow.errors import ConfigError, EvalflowError, NotArrivedError, suggest
from evalflow.gates.occasion import EarlierRun, Occasion
from evalflow.gates.selection import failures_to_heed
from evalflow.outputs.files import FilesOutput
from evalflow.outputs.output import Output
from evalflow.pipeline.loading import check_columns
from evalflow.pipeline.planning import EvaluationPlan
from evalflow.pipeline.sharing import sharing_datasets
from evalflow.pipeline.stages import evaluate
from evalflow.reports.result import Result
from evalflow.result.records import DatasetInfo, Evaluation, ModelInfo, Purpose, RunStatus
from evalflow.runner import provenance
from evalflow.runner.muting import mute_findings
from evalflow.runner.purpose import purpose_of
from evalflow.sources import frames, one_version_of_each
from evalflow.spec.secrets import Secrets
from evalflow.spec.sections import EvaluationSpec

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
    on_evaluated: Callable[[Result], None] = lambda _result: None  # before any output has it
    waits_for_data: bool = False  # late data is then raised and not recorded, as another try will follow
    purpose: Purpose = "release"  # until the config has loaded
    progress: Callable[[str, float | None], None] = lambda _step, _share_done: None

    def __post_init__(self) -> None:
        self.files = FilesOutput(self.output)
        self.error_result: Result | None = None  # what the outputs were given, if the run ended in an error
        self._outputs: list[Output] = [self.files]  # the config adds its own
        self._started = datetime.now(UTC)
        self._overrides = Overrides(vars=self.vars, default_history=self.default_history)
        self._loaded: Loaded | None = None
        self._datasets: dict[str, DatasetInfo] = {}
        self._models: list[ModelInfo] = []

    def execute(self) -> Result:
        try:
            with self._errors_explained():
                self.files.void_earlier_verdict(self._conclude("error", [], _UNFINISHED))
                result = self._evaluate()
                self.on_evaluated(result)
                for output in self._outputs:
                    if output.is_essential:
                        output.deliver(result)
        except (EvalflowError, KeyboardInterrupt) as error:
            if not (self.waits_for_data and isinstance(error, NotArrivedError)):
                self.record_error(str(error) or "The run was interrupted.")
            raise
        for output in self._outputs:
            if not output.is_essential:
                output.deliver(result)
        return result

    def validate(self, *, columns: bool) -> dict[str, EvaluationSpec]:
        """Check the config and the data's columns, computing nothing and writing nothing."""
        with self._errors_explained(), one_version_of_each():
            plans, catalog = self._prepare()
            if columns:
                self._identify_models(plans)
                for plan in plans:
                    check_columns(plan, catalog)
            for output in self._outputs:
                if not output.is_essential:  # the others have been checked
                    output.check()
        return {plan.name: plan.spec for plan in plans}

    def record_error(self, message: str) -> None:
        """Put an error in every place where a verdict would have gone, as far as each still works."""
        self.files.withdraw()
        with suppress(ConfigError):
            self._overrides = replace(self._overrides, run_date=_as_date(self.run_date))
        if self._loaded is None and (loaded := self.last_good or self._salvage()):
            self._adopt(loaded)
        result = self.error_result = self._conclude("error", [], message.encode(errors="backslashreplace").decode())
        for output in self._outputs:
            with suppress(Exception):  # the first error is the one to raise
                output.deliver(result)

    def _adopt(self, loaded: Loaded) -> None:
        """Sets up the config's outputs. The history comes first, as it gives the reports their trends."""
        self._loaded = loaded
        self.files.templates = loaded.templates
        history = None
        if loaded.config.history:
            from evalflow.history.store import History, RunFacts, config_path
            from evalflow.outputs.history import HistoryOutput

            facts = RunFacts(
                pinned=self.new_baseline,
                only=sorted(set(self.only)),
                folder=self.output.name if self.output else None,
                config_file=config_path(loaded.file),
                supplied=sorted([*self._overrides.paths, *self._overrides.frames]),
            )
            history = HistoryOutput(History(loaded), facts)
            self._outputs.insert(0, history)
        if loaded.config.notify:
            from evalflow.outputs.notices import NoticesOutput

            self._outputs.append(NoticesOutput(loaded.config.notify, history.run_before if history else lambda: None))
        if loaded.exporters:
            from evalflow.outputs.exports import ExportsOutput

            self._outputs.append(ExportsOutput(loaded.exporters, self.files.texts_of, loaded.secrets))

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

    def _prepare(self) -> tuple[list[EvaluationPlan], Catalog]:
        if not isinstance(self.data, Mapping):
            raise ConfigError('`data` maps names of datasets to tables. Write data={"holdout": table}.')
        files = {name: os.fspath(each) for name, each in self.data.items() if isinstance(each, str | os.PathLike)}
        tables = [name for name in self.data if name not in files]
        self._overrides = replace(self._overrides, run_date=_as_date(self.run_date), paths=files, frames=tables)
        loaded, registry = load(self.source, self._overrides)
        self._adopt(loaded)
        self.purpose = purpose_of(loaded, registry)
        self.on_loaded(loaded)
        for output in self._outputs:
            if output.is_essential:
                output.check()
        catalog = Catalog(
            specs=loaded.config.datasets,
            scratch=_scratch_folder(),
            frames={name: frames.accept(name, self.data[name]) for name in tables},
            opened=self._datasets,
        )
        plans = [
            EvaluationPlan(name, spec, registry, self.progress, self._overrides.run_date)
            for name, spec in self._chosen(loaded).items()
        ]
        return plans, catalog

    def _chosen(self, loaded: Loaded) -> dict[str, EvaluationSpec]:
        evaluations = loaded.config.evaluations
        for name in self.only:
            if name not in evaluations:
                raise ConfigError(f"There is no evaluation {name!r}. {suggest(name, evaluations)}")
        return {name: spec for name, spec in evaluations.items() if name in self.only or not self.only}

    def _identify_models(self, plans: list[EvaluationPlan]) -> None:
        assert self._loaded
        self._models = provenance.identify_models(self._loaded, {plan.name: plan.spec for plan in plans})

    def _evaluate(self) -> Result:
        plans, catalog = self._prepare()
        assert self._loaded
        if self.new_baseline and not self._loaded.config.history:
            raise ConfigError("--new-baseline pins a run in the history. Add `history: FILE` to the config.")
        self._identify_models(plans)
        with one_version_of_each(), ExitStack() as stack:
            if self.client is not None:
                from evalflow.engine.cluster import connect

                for plan in plans:
                    plan.refuse_on_cluster()
                catalog = replace(catalog, client=stack.enter_context(connect(self.client)))
            first = [self._evaluate_one(plan, catalog, {}) for plan in sharing_datasets(plans, catalog)]
            # A leaderboard is measured against its winner, so one whose winner failed elsewhere is made anew.
            failures = {each.name: failures_to_heed(each, first) for each in first}
            again = sharing_datasets([plan for plan in plans if failures[plan.name]], catalog)
            anew = {plan.name: self._evaluate_one(plan, catalog, failures[plan.name]) for plan in again}
        evaluations = [anew.get(each.name, each) for each in first]
        mute_findings(evaluations, self._loaded.config.report.mute)
        return self._conclude(min((each.status for each in evaluations), key=_WORST_FIRST.index), evaluations)

    def _evaluate_one(self, plan: EvaluationPlan, catalog: Catalog, failed_elsewhere: Mapping[str, str]) -> Evaluation:
        assert self._loaded
        run_date = self._overrides.run_date
        earlier = {} if self.new_baseline else _earlier_runs(plan, self._loaded, run_date)
        return evaluate(plan, catalog, Occasion(run_date, self.new_baseline, earlier, failed_elsewhere))

    def _conclude(self, status: RunStatus, evaluations: list[Evaluation], error: str | None = None) -> Result:
        config = self._loaded.config if self._loaded else None
        fallback = Path(self.source).stem if isinstance(self.source, str | os.PathLike) else "evaluation"
        return Result(
            name=config.name if config else fallback,
            status=status,
            purpose=self.purpose,
            title=config.report.title if config else None,
            about=config.report.about if config else {},
            error=error,
            evaluations=evaluations,
            provenance=provenance.describe(
                self._loaded, self._started, self._overrides.run_date, self._datasets.values(), self._models
            ),
        )


def _earlier_runs(plan: EvaluationPlan, loaded: Loaded, run_date: date) -> dict[str, EarlierRun]:
    """The runs that the evaluation's gates compare with, by `against`."""
    found: dict[str, EarlierRun] = {}
    for against in {gate.earlier_run for gate in plan.spec.gates if gate.earlier_run}:
        from evalflow.history import History
        from evalflow.history.changes import changes_since

        if record := History(loaded).reference(against, plan.name, run_date):
            evaluation = next(each for each in record.evaluations if each.name == plan.name)
            changes = changes_since(record, plan.name, loaded, plan.registry.tasks, run_date)
            found[against] = EarlierRun(evaluation, changes)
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
