from functools import partial

import pytest

from tests.helpers import evaluate


@pytest.fixture
def with_plugin(tmp_path):
    """Saves source code as `mine.py`, and gives an `evaluate` whose config lists that file."""

    def saved(source):
        (path := tmp_path / "mine.py").write_text(source)
        return partial(evaluate, plugins=[str(path)])

    return saved
