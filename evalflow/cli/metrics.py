"""`evalflow metrics`."""

import math
import shutil
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evalflow.cli import options
from evalflow.cli.console import say
from evalflow.errors import ConfigError, suggest

if TYPE_CHECKING:
    from evalflow.metrics.definition import Metric, Parameter
    from evalflow.plugins.registry import Registry

_INTRODUCTION = """# Metrics

`evalflow metrics --markdown` writes this page from the registry. `evalflow metrics NAME` explains one metric.

An id is `name` or `name(key=value, ...)`, spelt the same in configs, gates, results and history. An argument shown
as `key=...` is required, and one in square brackets is optional. `class=*` and `term=*` stand for each class or term.
Every binary metric on predicted labels also takes `threshold`. Ratios are fractions, not percentages. An undefined
value is null with a reason, and fails a gate. Metrics marked † can be gated in `point` mode only."""


@click.command()
@click.argument("name", required=False)
@click.option("--task", help="List only the metrics of this task.")
@click.option("--config", type=options.PATH, help="Include the plugins that this config lists.")
@click.option("--markdown", is_flag=True, help="Print the whole reference as Markdown.")
def metrics(name: str | None, task: str | None, config: Path | None, markdown: bool) -> None:
    """List the metrics, or explain one."""
    from evalflow.config.loader import load_part
    from evalflow.plugins.registry import Registry

    registry = Registry(load_part(config, ["plugins"]).config.plugins if config else ())
    if task and task not in registry.tasks:
        raise ConfigError(f"There is no task {task!r}. {suggest(task, registry.tasks)}")
    chosen = registry.for_task(task) if task else list(registry)
    if name:
        say("\n\n".join("\n".join(_explanation(metric, registry)) for metric in _named(name, chosen)))
    else:
        groups = _grouped(chosen, registry)
        say("\n".join(_markdown(groups) if markdown else _listing(groups)))


def _tasks_of(metric: "Metric", registry: "Registry") -> list[str]:
    return [task for task in registry.tasks if metric in registry.for_task(task)]


def _named(name: str, among: list["Metric"]) -> list["Metric"]:
    bare = name.partition("(")[0].strip()
    if found := [metric for metric in among if metric.name == bare]:
        return found
    raise ConfigError(f"There is no metric {bare!r}. {suggest(bare, (metric.name for metric in among))}")


def _grouped(chosen: list["Metric"], registry: "Registry") -> dict[str, list["Metric"]]:
    """By the tasks that they serve, so that each is listed once. Those of fitted models come last."""
    order = list(registry.tasks)
    groups: dict[str, list[Metric]] = {}
    for metric in sorted(
        chosen, key=lambda each: (each.uses == "fit", list(map(order.index, _tasks_of(each, registry))))
    ):
        served = _tasks_of(metric, registry)
        tasks = "every task" if served == order else ", ".join(served)
        groups.setdefault(f"fitted models: {tasks}" if metric.uses == "fit" else tasks, []).append(metric)
    return groups


def _signature(metric: "Metric") -> str:
    arguments = ", ".join(_argument(parameter) for parameter in metric.own_parameters)
    return f"{metric.name}({arguments})" if arguments else metric.name


def _argument(parameter: "Parameter") -> str:
    from evalflow.metrics.definition import REQUIRED

    if parameter.default is REQUIRED:
        return f"{parameter.name}=..."
    return f"[{parameter.name}]" if parameter.default is None else f"[{parameter.name}={parameter.default}]"


def _direction(metric: "Metric") -> str:
    if metric.points_by_argument:
        return "as its argument"
    if metric.aims_at_level:
        return "nearer `level`"
    return metric.better or ("neither" if metric.ideal is None else f"nearer {metric.ideal:g}")


def _range(metric: "Metric") -> str:
    low, high = metric.range
    return "any" if (low, high) == (-math.inf, math.inf) else f"{low:g} to {high:g}"


def _is_point_only(metric: "Metric") -> bool:
    return metric.biased or not metric.interval


def _listing(groups: dict[str, list["Metric"]]) -> Iterator[str]:
    width = max(shutil.get_terminal_size((200, 24)).columns, 70)
    for heading, group in groups.items():
        yield heading
        for metric in group:
            lead = f"  {_signature(metric):<34} "
            yield textwrap.fill(metric.meaning, width, initial_indent=lead, subsequent_indent=" " * 37) or lead
        yield ""
    yield "`evalflow metrics NAME` explains one."


def _explanation(metric: "Metric", registry: "Registry") -> Iterator[str]:
    yield f"{_signature(metric)}\n\n{metric.help}\n"
    tasks = _tasks_of(metric, registry)
    of_tasks = [
        f"{parameter.name} ({task})"
        for task in tasks
        for parameter in registry.tasks[task].parameters_of(metric)
        if parameter not in metric.own_parameters
    ]
    facts = {
        "Tasks": ", ".join(tasks),
        "Also takes": ", ".join(of_tasks),
        "Better": _direction(metric),
        "Range": _range(metric),
        "Undefined": metric.undefined,
        "Gate modes": "point" if _is_point_only(metric) else "point, strict, lenient",
        "From": registry.origin(metric),
    }
    yield from (f"  {label:<11} {fact}" for label, fact in facts.items() if fact)


def _markdown(groups: dict[str, list["Metric"]]) -> Iterator[str]:
    yield _INTRODUCTION
    for heading, group in groups.items():
        yield f"\n## {heading.capitalize()}\n\n| Id | Meaning | Better | Range | Undefined |\n|---|---|---|---|---|"
        for metric in group:
            name = f"`{_signature(metric)}`" + (" †" if _is_point_only(metric) else "")
            cells = name, " ".join(metric.help.split()), _direction(metric), _range(metric), metric.undefined
            yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
