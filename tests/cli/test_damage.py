"""Whatever happens to a config, the answer is a verdict or an error that was foreseen."""

import io
from contextlib import redirect_stderr

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from evalflow.cli import execute
from tests.config.test_loading import EVERY_FORM
from tests.project import CONFIG, project

PIECES = [
    *"{}[](),:#&*!|>'\"%=-?\t\n\\ 0é\0",
    "{{",
    "}}",
    "<<: ",
    "null",
    "1e999",
    "- ",
    ": ",
    "x-",
    "include: ",
    "\n  ",
]
VALUES = [None, "", "a", "all", "{{ a }}", "f1(", "1e999", "9" * 30, -1, 0, 0.5, True, [], {}, [[]], [None], {"a": []}]
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 8), st.sampled_from(["", *PIECES])), min_size=1, max_size=3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("damage")


def damaged(text, edits):
    for share, length, piece in edits:
        start = int(share * len(text))
        text = text[:start] + piece + text[start + length :]
    return text


@settings(max_examples=150)
@given(EDITS)
def test_damaged_text_through_the_command_line(folder, edits):
    file = project(folder, damaged(CONFIG.replace("[accuracy]", '["fbeta(beta=2, threshold=0.4)"]'), edits))
    with redirect_stderr(errors := io.StringIO()):
        code = execute(["run", str(file), "--quiet", "-o", str(folder / "out")])
    assert code in (0, 1, 2, 3)
    assert bool(errors.getvalue()) == (code > 1)
    assert "unexpectedly" not in errors.getvalue()


def holders(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [pair for key in keys for pair in [(value, key), *holders(value[key])]]


@settings(max_examples=200)
@given(st.randoms(use_true_random=False), st.sampled_from(VALUES))
def test_any_value_under_any_key_is_loaded_or_refused(folder, chance, value):
    config = yaml.safe_load(EVERY_FORM.replace("on: true,", "").replace("label: on", "label: q"))
    holder, key = chance.choice(holders(config))
    holder[key] = value
    with redirect_stderr(errors := io.StringIO()):
        code = execute(["validate", "--no-data", str(project(folder, yaml.safe_dump(config, sort_keys=False)))])
    assert (code, "churn.yaml, line" in errors.getvalue()) in [(0, False), (2, True)]
