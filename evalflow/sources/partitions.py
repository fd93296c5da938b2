"""Columns that are written in the names of folders, as Hive and Spark do."""

import glob
import os
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from evalflow.spec.paths import is_url
from evalflow.spec.sections import DatasetSpec


def partitions(path: str, spec: DatasetSpec) -> dict[str, str | None]:
    """The columns that folders such as `region=north` stand for. Only those below the dataset's path count."""
    folders = _split(path)[:-1]
    above = 0
    # The config's own folder is escaped where it leads a pattern.
    for folder, given in zip(folders, _shared_start(tuple(spec.path)), strict=False):
        if given not in (folder, glob.escape(folder)):
            break
        above += 1
    below = (folder.partition("=") for folder in folders[above:])
    return {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, sign, value in below
        if key and sign
    }


def _split(path: str) -> list[str]:
    return path.split("/") if is_url(path) else list(Path(os.path.normpath(path)).parts)


@lru_cache(maxsize=8)  # it is asked for each file, and `path` may list thousands
def _shared_start(entries: tuple[str, ...]) -> list[str]:
    """The leading names that all entries share: of `[day=1/, day=2/]`, the folder above the two."""
    levels = zip(*map(_split, entries), strict=False)
    return [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)]
