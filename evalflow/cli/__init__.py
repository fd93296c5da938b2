"""The command line. Only this package prints or exits."""

import gc
import importlib
import io
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import click

from evalflow import __version__
from evalflow.cli.console import complain, say, show_warning
from evalflow.cli.start_up import avoid_slow_sorts, keep_freed_memory
from evalflow.errors import ConfigError, EvalflowError, suggest

# Each is the function of that name in the module of that name, which is imported only when it is needed.
_COMMANDS = ("init", "run", "validate", "metrics", "schema", "report", "history", "schedule")
_OTHER_ERROR = EvalflowError.exit_code


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in _COMMANDS:
            ctx.fail(f"There is no command {cmd_name!r}. {suggest(cmd_name, _COMMANDS)}")
        command: click.Command = getattr(importlib.import_module(f"evalflow.cli.{cmd_name}"), cmd_name)
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="evalflow")
def commands() -> None:
    """May this model ship? Metrics with intervals, gates and reports from one config.

    \b
    Exit codes:
      0  passed, or ungated
      1  a gate failed
      2  the config or the command line is wrong
      3  the data is wrong, or anything else went wrong
    """


def execute(arguments: Sequence[str]) -> int:
    """Run a command and give its exit code. Click's own loop is not used: it gives 1 for Ctrl-C and a closed pipe."""
    try:
        with commands.make_context("evalflow", list(arguments)) as context:
            return int(commands.invoke(context) or 0)
    except click.exceptions.Exit as ended:
        return ended.exit_code
    except click.ClickException as error:
        error.show(usage := io.StringIO())
        with suppress(OSError):
            say(usage.getvalue().rstrip(), err=True)
        return ConfigError.exit_code if isinstance(error, click.UsageError) else _OTHER_ERROR
    except BrokenPipeError:
        return _OTHER_ERROR
    except (KeyboardInterrupt, click.Abort):
        complain("Interrupted.")
        return _OTHER_ERROR
    except BaseException as error:
        if os.environ.get("EVALFLOW_TRACEBACK"):
            with suppress(OSError):
                say("".join(traceback.format_exception(error)).rstrip(), err=True)
        if isinstance(error, EvalflowError):
            complain(str(error))
            return error.exit_code
        complain(f"evalflow stopped unexpectedly. {type(error).__name__}: {error}")
        return _OTHER_ERROR


def main() -> NoReturn:
    # Start-up makes many objects and no garbage, and pydantic would search every installed package for plugins.
    gc.set_threshold(200_000)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # its idle threads would spin on the cores that we need
    keep_freed_memory()
    avoid_slow_sorts()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    warnings.showwarning = show_warning
    code = execute(sys.argv[1:])
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again on its way out, and exit with 120
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    gc.freeze()
    sys.exit(code)
