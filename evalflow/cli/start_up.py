"""Tunes the process of a command for speed. That changes the whole process, so the Python API does none of it."""

import ctypes
import importlib.util
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

# SciPy reads every attribute of NumPy as it loads, which imports these. They are a twentieth of a small run.
_UNUSED_PARTS_OF_NUMPY = ("f2py", "testing")
# The settings of glibc's mallopt, by their numbers in malloc.h.
_MALLOC_SETTINGS = {
    -8: 1,  # M_ARENA_MAX: all threads share one heap
    -3: 32 << 20,  # M_MMAP_THRESHOLD: arrays up to this size come from it
    -1: 512 << 20,  # M_TRIM_THRESHOLD: so much of it may lie free
}
_AMD_ZEN_4 = re.compile(r"AuthenticAMD\ncpu family\s*: 25\n.* avx512f ", re.DOTALL)  # Zen 3 shares its family
_ONE_PROCESSOR = 4096  # characters of the listing


def keep_freed_memory() -> None:
    """What one stage frees then serves the next. Fresh memory costs a fault for each page, which adds up."""
    os.environ.setdefault("_RJEM_MALLOC_CONF", "narenas:1")  # Polars' threads share one heap too
    os.environ.setdefault("POLARS_IDEAL_MORSEL_SIZE", "32768")  # rows; Polars reads dozens of such pieces ahead
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for setting, value in _MALLOC_SETTINGS.items():
            mallopt(setting, value)


def avoid_slow_sorts(listing: Path = Path("/proc/cpuinfo")) -> None:
    """On AMD's Zen 4, NumPy sorts three times as fast without AVX-512. It must not have been imported yet."""
    numpy = importlib.util.find_spec("numpy")
    # A NumPy that was compiled on this machine may need AVX-512, and would then refuse to start.
    is_wheel = numpy and numpy.origin and Path(numpy.origin).parent.with_name("numpy.libs").exists()
    if not is_wheel or "NPY_ENABLE_CPU_FEATURES" in os.environ:  # the two settings exclude each other
        return
    with suppress(OSError), listing.open(encoding="ascii", errors="replace") as processors:
        if _AMD_ZEN_4.search(processors.read(_ONE_PROCESSOR)):
            os.environ.setdefault("NPY_DISABLE_CPU_FEATURES", "X86_V4 AVX512_ICL")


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
