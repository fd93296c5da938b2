"""The docs' examples work, and their links lead somewhere."""

import json
import re
import shutil

import pytest

import evalflow
from evalflow.cli import execute
from evalflow.config.loader import load
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "configs/README.md", *sorted((ROOT / "docs").rglob("*.md"))]
NEED_A_PLUGIN = ("plugins.md", "new-tasks.md")  # tests/plugins runs these


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


CONFIGS = [
    pytest.param(text, id=f"{page.stem}-{index}")
    for page in PAGES
    for index, text in enumerate(blocks(page, "yaml"))
    if re.search(r"^evaluations:", text, re.MULTILINE) and page.name not in NEED_A_PLUGIN
]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("text", CONFIGS)
def test_configs_load_and_run_where_their_data_is_bundled(text, checkout, monkeypatch):
    monkeypatch.setenv("ALERT_URL", "json://127.0.0.1/alerts")
    monkeypatch.setenv("WAREHOUSE_URI", "sqlite:///warehouse.db")
    (config := checkout / "configs" / "example.yaml").write_text(text, encoding="utf-8")
    loaded, _ = load(config)
    assert loaded.config.evaluations
    files = [path for dataset in loaded.config.datasets.values() for path in dataset.path]
    if files and all((checkout / path).exists() for path in files):
        assert evalflow.run(config).status in ("passed", "ungated")


@pytest.mark.parametrize("config", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.stem)
def test_bundled_examples_pass(config):
    assert evalflow.run(config).status == "passed"


@pytest.mark.parametrize("page", ["architecture.md", "python.md", "fitting.md"])
def test_python_examples_run(page, checkout):
    examples = blocks(ROOT / "docs" / page, "python")
    assert examples
    for text in examples:
        exec(text, {"metric": evalflow.metric})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_config_page_names_every_key_and_task(capsys):
    assert execute(["schema"]) == 0
    schema = json.loads(capsys.readouterr().out)
    names = {name.removeprefix("task.") for name in schema["$defs"] if name.startswith("task.")}
    pending = [schema]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            names.update(node.get("properties", ()))
            pending.extend(node.values())
        elif isinstance(node, list):
            pending.extend(node)
    code = re.findall(r"`([^`\n]+)`", (ROOT / "docs" / "config.md").read_text(encoding="utf-8"))
    assert {"drift", "for_minutes", "min_ratio"} <= names
    assert sorted(names - set(re.findall(r"\w+", " ".join(code)))) == []
