"""`evalflow schema`."""

import json

import click


@click.command()
@click.option("--results", is_flag=True, help="Print the schema of results.json instead.")
def schema(results: bool) -> None:
    """Print the config's JSON Schema, for editors."""
    from evalflow import result
    from evalflow.config.schema import json_schema

    click.echo(json.dumps(result.json_schema() if results else json_schema(), indent=2))
