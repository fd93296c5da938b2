"""Tunes the process of a command for speed. That changes the whole process, so the Python API does none of it."""

import ctypes
import importlib.util
import os
import sys

# SciPy reads every attribute of NumPy as it loads, which imports these. They are a twentieth of a small run.
_UNUSED_PARTS_OF_NUMPY = ("f2py", "testing")
# The settings of glibc's mallopt, by their numbers in malloc.h.
_MALLOC_SETTINGS = {
    -8: 1,  # M_ARENA_MAX: all threads share one heap
    -3: 32 << 20,  # M_MMAP_THRESHOLD: arrays up to this size come from it
    -1: 512 << 20,  # M_TRIM_THRESHOLD: so much of it may lie free
}


def keep_freed_memory() -> None:
    """What one stage frees then serves the next. Fresh memory costs a fault for each page, which adds up."""
    os.environ.setdefault("_RJEM_MALLOC_CONF", "narenas:1")  # Polars' threads share one heap too
    os.environ.setdefault("POLARS_IDEAL_MORSEL_SIZE", "32768")  # rows; Polars reads dozens of such pieces ahead
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for setting, value in _MALLOC_SETTINGS.items():
            mallopt(setting, value)


def defer_unused_parts_of_numpy() -> None:
    """They load when something first uses them."""
    import numpy as np

    for name in _UNUSED_PARTS_OF_NUMPY:
        if name not in vars(np) and (spec := importlib.util.find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = importlib.util.LazyLoader(spec.loader)
            module = importlib.util.module_from_spec(spec)
            sys.modules[spec.name] = module
            spec.loader.exec_module(module)
            setattr(np, name, module)
