"""What a job is: its input, the evaluation that evalflow runs on it, and the peers that do the same work."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed import inputs


class File(NamedTuple):
    name: str
    make: Callable  # takes the number of rows and a random generator
    rows: int


class Job(NamedTuple):
    files: dict[str, File]  # by dataset; the evaluation's own is `rows`. A peer gets their paths in this order
    evaluation: dict
    peers: tuple[str, ...] = ()  # functions of the script, each named `job_tool`
    script: str = "predictions.py"  # in the folder `peers`
    tolerance: float = 1e-9

    def write(self, folder):
        return {dataset: inputs.write(folder / file.name, file.make, file.rows) for dataset, file in self.files.items()}

    def peer_command(self, python, peer, paths):
        return [python, Path(__file__).with_name("peers") / self.script, peer, *paths.values()]
