"""Shortens the start of a command. This changes the whole process, so the Python API does none of it."""

import importlib.util
import sys

# SciPy reads every attribute of NumPy as it loads, which imports these. They are a twentieth of a small run.
_UNUSED_PARTS_OF_NUMPY = ("f2py", "testing")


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
