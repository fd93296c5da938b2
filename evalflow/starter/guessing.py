"""From a data file to a whole config, which has been tried on that file."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from evalflow.errors import ConfigError, DataError, listing
from evalflow.plugins.registry import Registry
from evalflow.runner.run import run
from evalflow.spec.paths import is_url
from evalflow.spec.sections import DatasetSpec
from evalflow.starter.gates import Trial, better_than_guessing, first_gates
from evalflow.starter.held_out import held_out_filter
from evalflow.starter.plan import Draft, guess_evaluation
from evalflow.starter.survey import Survey, survey
from evalflow.starter.writing import inline
from evalflow.tasks.hints import Choices, Guess


@dataclass(frozen=True)
class GuessedConfig:
    datasets: dict[str, dict[str, Any]]  # with the paths as they were given
    evaluations: dict[str, list[Guess]]
    lines: list[str]  # for the user: each guess with its reason

    def as_dict(self) -> dict[str, Any]:
        evaluations = {
            name: {guess.key: guess.value for guess in guesses} for name, guesses in self.evaluations.items()
        }
        return {"datasets": self.datasets, "evaluations": evaluations}


def guess_config(data: str, choices: Choices, options: Mapping[str, Any]) -> GuessedConfig:
    """`options` are keys of the dataset."""
    dataset = {"path": data, **options}
    found = _survey(dataset)
    held_out = None if "filter" in dataset else held_out_filter(found)
    if held_out:
        dataset["filter"] = held_out.value
        found = _survey(dataset)
    draft = guess_evaluation(found, choices, Registry().tasks)
    if draft.plan.columns:
        dataset["columns"] = dict(draft.plan.columns)
    datasets = {"data": dataset}
    guesses = list(draft.guesses.values())
    if choices.judgements:
        datasets["judgements"] = {"path": choices.judgements}
        guesses.insert(1, Guess("dataset", "data", "the models' rows"))
    lines = [_summary(guess) for guess in (*filter(None, [held_out]), *guesses)]
    lines += [f"column {name}: {sql} (derived)" for name, sql in draft.plan.columns.items()]
    trial = _try(draft, GuessedConfig(datasets, {"release": guesses}, lines))
    if not draft.plan.floors:
        return GuessedConfig(datasets, {"release": guesses}, [*lines, *draft.notes])
    evaluations = {"release": [*guesses, _gates(draft, trial)], **_against_guessing(draft, guesses)}
    return GuessedConfig(datasets, evaluations, [*lines, *draft.notes])


def _survey(dataset: Mapping[str, Any]) -> Survey:
    path = dataset["path"] if is_url(dataset["path"]) else str(Path(dataset["path"]).absolute())
    try:
        spec = DatasetSpec.model_validate({**dataset, "path": [path]})
    except ValidationError as error:
        problem = error.errors()[0]
        raise ConfigError(f"The {problem['loc'][0]} is not usable: {problem['msg']}") from None
    return survey(spec, Path(tempfile.gettempdir()))


def _try(draft: Draft, config: GuessedConfig) -> Trial:
    plan = draft.plan
    whole = config.as_dict()
    evaluation = whole["evaluations"]["release"]
    evaluation.pop("search", None)
    if plan.floors:
        metrics = [floor.metric for floor in plan.floors] + [margin.metric for margin in plan.margins]
        metrics += [gate["metric"] for gate in plan.gates]
        evaluation["metrics"] = list(dict.fromkeys(metrics))
    try:
        return Trial(run(whole).evaluations[0])
    except (ConfigError, DataError) as error:
        guessed = "".join(f"\n  {line}" for line in config.lines)
        raise type(error)(
            f"{error}\nThat came of these guesses, which --target, --model and --task change:{guessed}"
        ) from None


def _gates(draft: Draft, trial: Trial) -> Guess:
    keys = {key: guess.value for key, guess in draft.guesses.items()}
    # The share of blanks that is allowed holds in each gated slice too, where one blank may be too many.
    has_blanks = "prediction" in keys.get("max_missing", {})
    slices = [] if has_blanks else [each for each in keys.get("slices", []) if isinstance(each, str)]
    gates = first_gates(draft.plan, trial, slices, is_searched="search" in keys and not has_blanks)
    return Guess(
        "gates", gates, "a starting point, sized for files like this one: set the bounds that your release needs"
    )


def _against_guessing(draft: Draft, guesses: list[Guess]) -> dict[str, list[Guess]]:
    plan = draft.plan
    if plan.guessing_model is None or "long" in draft.guesses:  # in long data, a model must have rows of its own
        return {}
    metric = plan.floors[0].metric
    shared = [guess for guess in guesses if guess.key not in ("models", "baseline", "slices", "search")]
    models = {**draft.guesses["models"].value, "guessing": plan.guessing_model}
    own = [
        Guess("models", models, "with one that guesses"),
        Guess("baseline", "guessing", "it shows what chance gives on these rows"),
        Guess("metrics", [metric], "the gated one"),
        Guess("gates", [better_than_guessing(metric)], "a floor that moves with each day's rows"),
    ]
    return {"against_guessing": [*shared, *own]}


def _summary(guess: Guess) -> str:
    value = inline(guess.value)
    if guess.key == "models":
        value = listing(
            inline(name) if name == model else f"{inline(name)} = {inline(model)}"[:120]
            for name, model in guess.value.items()
        )
    return f"{guess.key}: {value} ({guess.reason})"
