"""A literal password that looks like a template or an anchor is repeated neither in an error nor in a result."""

import pytest
import yaml

import evalflow
from tests.laws.test_secrets import HALVES, assert_hidden, chain_of, written_in
from tests.project import CONFIG, project

# No evaluation reads the dataset `other`, so nothing is ever connected to.
BASE = CONFIG.replace("task:", "dataset: holdout\n    task:")
PLACES = [
    "{database: 'postgresql://me:PW@127.0.0.1/db', query: q}",
    "{database: 'Server=127.0.0.1;PWD=PW', query: q}",
    "{databse: 'Server=127.0.0.1;PWD=PW', query: q}",
    "{path: 'https://me:PW@127.0.0.1/a.csv'}",
    "{path: data.csv, storage_options: {account_key: 'PW'}}",
    "{database: 'sqlite:///a.db', query: q, parameters: {password: 'PW'}}",
    "{database: 'sqlite:///a.db', query: 'select link(postgresql://me:PW@127.0.0.1/db)'}",
]


def with_dataset(folder, dataset, top=""):
    text = BASE.replace("data.csv", f"data.csv\n  other: {dataset}")
    return project(folder, text, top=f"history: out/history.sqlite\n{top}")


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("form", ["a{{%s}}%s", "{{%s%s}}", "a{{%s.%s}}", "a{{run_date.%s}}%s", "a{{1|%s}}%s"])
def test_braces(tmp_path, place, form):
    with pytest.raises(evalflow.ConfigError, match=r"line 3.*env\.NAME") as raised:
        evalflow.run(with_dataset(tmp_path, place.replace("PW", form % HALVES)), output=tmp_path / "out")
    assert_hidden(*chain_of(raised.value), *written_in(tmp_path / "out"))


@pytest.mark.parametrize(("login", "named"), [("me:a@{{ host }}", "'host'"), ("me:{{ env.UNSET_X }}@h", "UNSET_X")])
def test_what_cannot_be_a_password_is_still_named(tmp_path, login, named):
    with pytest.raises(evalflow.ConfigError, match=named):
        evalflow.run(with_dataset(tmp_path, f"{{database: 'postgresql://{login}/db', query: q}}"))


@pytest.mark.parametrize(
    "top",
    [
        "vars:\n  password: &%s %s",
        "vars: {password: &%s %s}",
        "vars: {password: &%s,%s}",
        "x-password: &%s%s",
        "x-storage_options:\n  account: &%s %s",
        "x-a: &%s %s\nvars: {password: *Zq7hunter}",
    ],
)
def test_anchors(tmp_path, top):
    try:
        texts = [evalflow.run(with_dataset(tmp_path, "data.csv", top % HALVES), output=tmp_path / "out").to_json()]
    except evalflow.ConfigError as error:
        texts = chain_of(error)
    assert_hidden(*texts, *written_in(tmp_path / "out"))


def test_the_recorded_config_keeps_its_anchors_working(tmp_path):
    top = "x-a: &word hunter22\nx-b: &plain eu\nvars: {password: *word, region: *plain}"
    recorded = evalflow.run(with_dataset(tmp_path, "data.csv", top)).provenance.config
    assert yaml.safe_load(recorded)["vars"] == {"password": "***", "region": "eu"}
    assert "&plain" in recorded
