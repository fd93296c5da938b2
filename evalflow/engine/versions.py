"""What has to be the same on every machine of a cluster.

A Polars plan can be read only by the version that wrote it. evalflow's functions travel by name, so a worker with
other code would compute something else without any error.
"""

import hashlib
from functools import cache
from pathlib import Path

import polars as pl

from evalflow.core import version as own
from evalflow.errors import EvalflowError


def installed() -> dict[str, str]:
    return {
        "Polars": pl.__version__ + (" with rt64" if pl.get_index_type() == pl.UInt64 else ""),
        "evalflow": f"{own.VERSION} (code {_code_digest()})",
    }


@cache
def _code_digest() -> str:
    """Installed from git, two commits may well have one version number."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256()
    # The folders of code, and not the examples and templates that only a wheel puts beside them.
    for marker in sorted(package.rglob("__init__.py")):
        for module in sorted(marker.parent.glob("*.py")):
            digest.update(module.read_text(encoding="utf-8").encode())  # as text, so line ends do not count
    return digest.hexdigest()[:8]


def refuse_other(worker: str, theirs: dict[str, str], ours: dict[str, str]) -> None:
    for package, version in ours.items():
        if theirs.get(package) != version:
            raise EvalflowError(
                f"{worker} has {package} {theirs.get(package)}, but this run has {package} {version}. "
                "Install the same version on every worker, and restart the workers."
            )
