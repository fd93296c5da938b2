"""Imports the plugins that a config lists. A cluster must know those that are files, and send them along."""

import importlib
import sys
import zlib
from pathlib import Path
from types import ModuleType

from evalflow.core.fingerprints import fingerprint_of

FILE_PLUGIN_PREFIX = "evalflow_plugin_"  # of the module that a listed file becomes


def import_listed(plugin: str) -> ModuleType:
    if not plugin.endswith(".py"):
        return importlib.import_module(plugin)
    name = f"{FILE_PLUGIN_PREFIX}{Path(plugin).stem}_{zlib.crc32(plugin.encode()):x}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = plugin
    # From source, since cached bytecode misses an edit within the same second.
    exec(compile(Path(plugin).read_bytes(), plugin, "exec"), vars(module))
    return module


def source_fingerprint(module: ModuleType | None) -> str | None:
    """Of the module's own file. What it imports is not followed."""
    file = getattr(module, "__file__", None)
    return fingerprint_of(Path(file)) if file and Path(file).is_file() else None
