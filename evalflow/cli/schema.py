"""`evalflow schema`."""

import json
from pathlib import Path

import click

from evalflow.cli import options


@click.command()
@click.option("--results", is_flag=True, help="Print the schema of results.json instead.")
@click.option(
    "--config", type=options.PATH, help="Include the tasks and exporters of the plugins that this config lists."
)
def schema(results: bool, config: Path | None) -> None:
    """Print the config's JSON Schema, for editors."""
    from evalflow.config.loader import load_part
    from evalflow.config.schema import json_schema
    from evalflow.plugins.registry import Registry
    from evalflow.result import stored

    if results:
        click.echo(json.dumps(stored.json_schema(), indent=2))
        return
    registry = Registry(load_part(config, ["plugins"]).config.plugins if config else ())
    click.echo(json.dumps(json_schema(registry.tasks, registry.exporters), indent=2))
