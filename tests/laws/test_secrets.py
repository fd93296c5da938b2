"""A password put in any place that takes one appears in no output, also when the run fails."""

import json
import random
import socket
import sqlite3
import traceback
import zlib
from contextlib import closing
from types import MappingProxyType
from urllib.parse import quote

import pytest
import yaml

import evalflow
from evalflow.cli import execute
from tests.project import CONFIG, evalflow_process, project, stored, write_data
from tests.schedule.conftest import webhook  # noqa: F401

# A password is two halves around something awkward. No output may hold either half.
HALVES = ("Zq7hunter", "Xw9tail")
AWKWARD = ["", *"' \"@:/?#&;=,%\\*!|<é{}[]$+", " #", ": ", "'; ", "?a=", "@a:b/", "%40", "://"]

# What a dataset may say. PW is the password, ENCODED the same for a URL, and HOST a port here that nothing listens on.
DATASETS = [
    {"database": "postgresql://me:PW@HOST/db"},
    {"database": "postgresql://me@corp:PW@HOST/db"},
    {"database": "postgresql:/me:PW@HOST/db"},
    {"database": "postgresql//me:PW@HOST/db"},
    {"database": "me:PW@HOST/db"},
    {"database": "postgresql://me:PW"},
    {"database": "postgresql://me@HOST/db?sslmode=require&password=PW"},
    {"database": "mssql+pyodbc:///?odbc_connect=Server%3DHOST%3BUID%3Dme%3BPWD%3DENCODED"},
    {"database": "Driver={ODBC};Server=HOST;PWD={PW}"},
    {"database": "host=127.0.0.1 port=PORT password='PW'"},
    {"database": "jdbc:sqlserver://HOST;password=PW"},
    {"database": "oracle://me/PW@HOST"},
    {"database": "sqlite+pysqlcipher://:PW@/scores.db"},
    {"database": "sqlite:///absent.db?key=PW"},
    {"datbase": "postgresql://me:PW@HOST/db"},
    {"path": "https://me:PW@HOST/a.csv"},
    {"path": "https:/me:PW@HOST/a.csv"},
    {"path": "https://HOST/a.csv?sv=1&sig=PW"},
    {"path": "data.csv", "storage_options": {"aws_secret_access_key": "PW", "sas": "PW"}},
    {"path": "data.csv", "storage_options": {"aws_endpoint_url": "http://me:PW@HOST"}},
    {"path": "data.csv", "storage_options": "PW"},
    {"database": "sqlite:///absent.db", "parameters": {"api_key": "PW"}},
]
ROUTES = ["file", "dict", "vars", "nested vars", "--var", "env", "default", "anchor"]
EVALUATION = {"task": "binary", "dataset": "used", "target": "y", "models": {"m": "new"}, "metrics": ["accuracy"]}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    write_data(tmp_path / "data.csv")


@pytest.fixture(autouse=True)
def _no_other_hosts(monkeypatch):
    """A client may take part of a password for a host's name. It gets the usual answer, and the network no question."""
    look_up = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        if host != "127.0.0.1":
            raise socket.gaierror(socket.EAI_NONAME, f"{host} is not known")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def written_in(folder):
    texts = [f"{file} {file.read_bytes()}" for file in folder.rglob("*") if file.is_file()]
    for history in folder.rglob("history.sqlite"):
        with closing(sqlite3.connect(history)) as database:
            texts += [str(zlib.decompress(blob)) for (blob,) in database.execute("SELECT zlib_json FROM results")]
    assert len(texts) >= 4
    return texts


def chain_of(error):
    """Every error behind this one, also those that a traceback would leave out."""
    if error is None:
        return []
    return [repr(error), *traceback.format_exception(error), *chain_of(error.__cause__ or error.__context__)]


def assert_hidden(*texts):
    for text in map(str, texts):
        for half in HALVES:
            start = text.lower().find(half.lower())
            assert start < 0, text[max(start - 200, 0) : start + 100]


def filled(value, replacements):
    if isinstance(value, dict):
        return {key: filled(each, replacements) for key, each in value.items()}
    for placeholder, text in replacements.items():
        value = value.replace(placeholder, text)
    return value


def cases():
    chance = random.Random(11)
    for index, dataset in enumerate(DATASETS):
        for route in ROUTES:
            yield pytest.param(dataset, route, chance.choice(AWKWARD), chance.random() < 0.5, id=f"{index}-{route}")
    for index, awkward in enumerate(AWKWARD):
        yield pytest.param(DATASETS[0], "file", awkward, index % 2 == 0, id=f"character-{index}")


@pytest.mark.parametrize(("dataset", "route", "awkward", "is_read"), list(cases()))
def test_a_password_in_a_dataset(tmp_path, monkeypatch, capfd, closed_port, dataset, route, awkward, is_read):
    password = awkward.join(HALVES)
    monkeypatch.setenv("EVALFLOW_X", password)
    template = {
        "vars": "{{ x }}",
        "nested vars": "{{ y }}",
        "--var": "{{ x }}",
        "env": "{{ env.EVALFLOW_X }}",
        "default": f"{{{{ env.EVALFLOW_UNSET | default({password!r}) }}}}",
    }.get(route)
    encoded = template.replace(" }}", " | urlencode }}") if template else quote(password, safe="")
    replacements = {
        "HOST": closed_port,
        "PORT": closed_port.partition(":")[2],
        "PWD": "pwd",
        "PW": template or password,
        "ENCODED": encoded,
    }
    secret = filled(dataset, replacements) | ({} if "path" in dataset else {"query": "SELECT 1"})
    config = {
        "vars": {"vars": {"x": password}, "nested vars": {"x": password, "y": "{{ x }}"}}.get(route, {"a": "b"}),
        "datasets": {"used": secret} if is_read else {"used": "data.csv", "other": secret},
        "evaluations": {"e": EVALUATION},
        "history": "out/history.sqlite",
    }
    if route == "anchor":
        config = {"x-shared": [secret], **config}
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(config, sort_keys=False, width=60), encoding="utf-8")
    given = {"x": password} if route == "--var" else {}

    chain = []
    try:
        evalflow.run(MappingProxyType(config) if route == "dict" else "c.yaml", vars=given, output="out/python")
    except evalflow.EvalflowError as error:
        chain = chain_of(error)
    arguments = [f"--var={name}={value}" for name, value in given.items()]
    execute(["validate", "c.yaml", *arguments])
    execute(["history", "c.yaml", *arguments])
    assert_hidden(*chain, *capfd.readouterr(), *written_in(tmp_path / "out"))


# Text that is added to a config without quotes, so that YAML itself may misread the password.
TEXTS = [
    "x-old: {database: postgresql://me:PW@HOST/db, query: q}",
    "# database: postgresql://me:PW@HOST/db",
    "# the old password:\n#   PW",
    "vars:\n  password: PW",
    "vars: {db_token: PW}",
    "vars:\n  host: db  # PW\n  password: other",
    "x-a: &a PW\nvars: {password: *a}",
    "x-storage_options:\n  account: PW",
    "notify: json://HOST/PW",
    "notify:\n  - url: >-\n      json://HOST/PW\n    when: always",
    "notify: {url: json://me:PW@HOST, when: always}",
    "notfy: json://HOST/PW",
    "notify: 'json://HOST/{{PW}}",
    "notify: 'json://HOST/a{{ b PW }}'",
    "datasets: postgresql://me:PW@HOST/db",
]


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("awkward", ["", " #", ",", ": ", "'"])
def test_a_password_that_yaml_may_misread(tmp_path, capfd, closed_port, text, awkward):
    text = text.replace("PW", awkward.join(HALVES)).replace("HOST", closed_port)
    project(tmp_path, top=f"history: out/history.sqlite\n{text}\n")
    execute(["run", "churn.yaml", "-o", "out"])
    assert_hidden(*capfd.readouterr(), *written_in(tmp_path / "out"))


@pytest.mark.parametrize("first", "*!&%@`|>")
def test_a_password_that_starts_with_a_sign_of_yaml(tmp_path, first):
    with pytest.raises(evalflow.ConfigError) as raised:
        evalflow.run(project(tmp_path, top=f"vars:\n  password: {first}{HALVES[0]}\n"), output="out")
    assert_hidden(*chain_of(raised.value), *written_in(tmp_path / "out"))


def test_a_password_in_an_included_file(tmp_path):
    policy = f"x-api_key: {HALVES[0]}\n# notify: json://host/{HALVES[1]}\ngates: [{{metric: accuracy, min: 0.5}}]"
    (tmp_path / "policy.yaml").write_text(policy)
    assert evalflow.run(project(tmp_path, gate="{include: policy.yaml}"), output="out").status == "passed"
    assert_hidden(*written_in(tmp_path / "out"))


@pytest.mark.parametrize(
    "option", ["--scheduler=tcp://me:PW@HOST", "--dataset=holdout=https://me:PW@HOST/a.csv", "--var=pasword=PW"]
)
def test_a_password_on_the_command_line(tmp_path, monkeypatch, capfd, closed_port, option):
    monkeypatch.setenv("EVALFLOW_TRACEBACK", "1")
    monkeypatch.setattr("evalflow.engine.cluster._CONNECT_SECONDS", 0.1)
    project(tmp_path, top="history: out/history.sqlite")
    option = option.replace("PW", "' ".join(HALVES)).replace("HOST", closed_port)
    assert execute(["run", "churn.yaml", "-o", "out", option]) in (2, 3)
    assert_hidden(*capfd.readouterr(), *written_in(tmp_path / "out"))


def test_a_plugin_that_repeats_a_password(tmp_path):
    plugin = f"import evalflow\n@evalflow.metric('binary')\ndef told(data):\n    raise KeyError('{HALVES[0]}')"
    (tmp_path / "plugin.py").write_text(plugin)
    top = f"plugins: plugin.py\nvars: {{password: {HALVES[0]}}}"
    with pytest.raises(evalflow.PluginError) as raised:
        evalflow.run(project(tmp_path, CONFIG.replace("[accuracy]", "[told]"), top=top), output="out")
    assert_hidden(repr(raised.value), raised.value.__cause__, raised.value.__context__, *written_in(tmp_path / "out"))


def test_the_scheduled_site_and_the_notices(tmp_path, closed_port, webhook):  # noqa: F811
    dataset = f"data.csv\n  other: {{database: 'postgresql://me:{{{{ x }}}}@{closed_port}/db', query: q}}"
    text = CONFIG.replace("data.csv", dataset).replace("task:", "dataset: holdout\n    task:")
    top = f"schedule: '0 0 1 1 *'\nnotify: {{url: '{webhook.url}/{HALVES[1]}', when: always}}\n"
    top += "report: {title: 'for {{ x }}'}\n"
    config = project(tmp_path, text, top=top)
    arguments = ("schedule", config, "--once", "-o", "out", "--var", f"x={HALVES[0]} '")
    passed = evalflow_process(*arguments)
    config.write_text(config.read_text() + "[")
    broken = evalflow_process(*arguments)
    assert (passed.returncode, broken.returncode, len(webhook.received)) == (0, 2, 2)
    printed = [passed.stdout, passed.stderr, broken.stdout, broken.stderr]
    assert_hidden(*printed, json.dumps(webhook.received), *written_in(tmp_path / "out"))


def test_what_is_no_secret_stays_readable(tmp_path):
    other = "{database: 'postgresql://me:new@{{ host }}:5432/scores?sslmode=require', query: q}"
    text = CONFIG.replace("data.csv", f"data.csv\n  other: {other}").replace("task:", "dataset: holdout\n    task:")
    top = """\
        name: "churn {{ region }}"
        notify: "json://127.0.0.1:1/{{ region }}"
        vars: {host: db.example.org, region: eu, password: y}
    """
    config = project(tmp_path, text.replace("    slices:", "    # Sales asked for these\n    slices:"), top=top)
    evalflow.run(config, output="out")
    result = stored(tmp_path / "out")
    variables = {"host": "db.example.org", "region": "eu", "password": "***"}
    assert (result["name"], result["provenance"]["vars"]) == ("churn eu", variables)
    assert "# Sales asked for these" in result["provenance"]["config"]
    expected = yaml.safe_load(config.read_text()) | {"notify": "***", "vars": variables}
    expected["datasets"]["other"]["database"] = "postgresql://***@{{ host }}:5432/scores?***"
    assert yaml.safe_load(result["provenance"]["config"]) == expected
