import sqlite3
import zlib
from contextlib import closing
from datetime import date

import polars as pl
import pytest

import evalflow
from evalflow.cli import execute
from evalflow.config.loader import Overrides, load
from tests.project import CONFIG, project


def loaded(file, day=date(2028, 3, 1), **variables):
    return load(file, Overrides(run_date=day, vars=variables))[0]


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ region }}/{{ run_date }}", "eu/2028-03-01"),
        ("{{ yesterday }}", "2028-02-29"),
        ("{{ run_date - days(2) }} {{ run_date - weeks(1) }}", "2028-02-28 2028-02-23"),
        ("{{ (run_date - timedelta(days=1)).strftime('%Y/%m') }}", "2028/02"),
        ("{{ env.EVALFLOW_TEAM }} {{ env.EVALFLOW_NOT_SET | default('none') }}", "risk none"),
        ("{{ folder }}", "in/eu"),
    ],
)
def test_templates(tmp_path, monkeypatch, template, expected):
    monkeypatch.setenv("EVALFLOW_TEAM", "risk")
    file = project(
        tmp_path, top=f'vars: {{region: eu, folder: "in/{{{{ region }}}}"}}\nreport: {{title: "{template}"}}'
    )
    assert loaded(file).config.report.title == expected


@pytest.mark.parametrize("value", ["a\nevaluations: {}", '", gates: [], x: "', "{{ 7 * 7 }}", "null", "[1]"])
def test_a_value_cannot_change_the_config(tmp_path, value):
    config = loaded(project(tmp_path, top='report: {title: "{{ v }}"}'), v=value).config
    assert (config.report.title, len(config.evaluations["release"].gates)) == (value, 1)


def test_a_misspelt_variable_is_refused(tmp_path):
    with pytest.raises(evalflow.ConfigError, match="Did you mean 'region'"):
        loaded(project(tmp_path, top="vars: {region: eu}"), regoin="us")


def test_history_is_kept_by_name_and_values_but_not_by_date(tmp_path):
    file = project(tmp_path, top='vars: {region: eu, day: "{{ yesterday }}"}')
    key = loaded(file).history_key
    assert key == loaded(file, date(2031, 1, 1)).history_key == loaded(file, region="eu").history_key
    assert key != loaded(file, region="us").history_key


NAMES = ["eu", "eu", "o'hare", "x' OR '1'='1", "a\\", "1 OR 1=1", "--", ":v"]


@pytest.mark.parametrize("condition", ["name = '{{ v }}'", "name = {{ v }}", "name = '{{ v }}' -- {{ v }}"])
@pytest.mark.parametrize("source", ["query", "filter"])
def test_a_value_cannot_change_sql(tmp_path, source, condition):
    with closing(sqlite3.connect(tmp_path / "rows.db")) as database, database:
        database.execute("CREATE TABLE t (name, y, p)")
        database.executemany("INSERT INTO t VALUES (?, 1, 2)", [[name] for name in NAMES])
    dataset = {"database": f"sqlite:///{tmp_path}/rows.db", "query": "SELECT * FROM t"}
    dataset[source] = f"SELECT * FROM t WHERE {condition}" if source == "query" else condition
    spec = {"task": "regression", "target": "y", "models": {"m": "p"}, "metrics": ["mae"], "intervals": False}
    for name in set(NAMES):
        result = evalflow.run({"datasets": {"d": dataset}, "evaluations": {"e": spec}}, vars={"v": name})
        assert result.evaluations[0].rows == NAMES.count(name)


def test_numbers_dates_and_names_in_sql(tmp_path):
    query = """SELECT 1-{{ n }} FROM "{{ t }}" JOIN {{ t }}.s WHERE d = DATE '{{ run_date }}' AND a LIKE '{{ t }}''%'"""
    file = project(
        tmp_path, CONFIG.replace("data.csv", f"\n    database: sqlite:///a.db\n    query: >-\n      {query}")
    )
    dataset = loaded(file, n="-5", t="eu").config.datasets["holdout"]
    assert dataset.query == """SELECT 1-(-5) FROM "eu" JOIN eu.s WHERE d = DATE '2028-03-01' AND a LIKE (:evalflow_0)"""
    assert (dataset.parameters, dataset.database) == ({"evalflow_0": "eu'%"}, f"sqlite:///{tmp_path}/a.db")
    with pytest.raises(evalflow.ConfigError, match="cannot be part of a table's"):
        loaded(file, n="1", t='eu"; DROP TABLE t; --')


def test_a_derived_column_gets_a_literal():
    dataset = {"columns": {"p": "y + {{ shift }}"}}
    spec = {"task": "regression", "target": "y", "models": {"m": "p"}, "metrics": ["bias"]}
    config = {"datasets": {"d": dataset}, "evaluations": {"e": spec}}
    result = evalflow.run(config, data={"d": pl.DataFrame({"y": [1.0, 2.0]})}, vars={"shift": -0.5})
    assert result.metrics["value"].to_list() == [-0.5]


SECRET = "hunter2-s3cr3t"


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("data.csv", """{path: data.csv, filter: "region <> '{{ env.EVALFLOW_X }}'"}""", 0),
        ("data.csv", '"{{ env.EVALFLOW_X }}/data.csv"', 0),
        ("data.csv", '"{{ env.EVALFLOW_X }}/absent.csv"', 3),
        ("data.csv", """{database: "sqlite:///{{ env.EVALFLOW_X }}.db", query: SELECT 1}""", 3),
        ("data.csv", f"data.csv\n  unused: {{database: 'postgresql://me:{SECRET}@127.0.0.1/db', query: x}}", 0),
        ("data.csv", f"data.csv\n  unused: {{path: 's3://a/b', storage_options: {{sas: {SECRET}}}}}", 0),
        ("data.csv", f"data.csv\n  unused: 'https://127.0.0.1/a.csv?a=1&sig={SECRET}'", 0),
        ("data.csv", f"[[postgresql://me:{SECRET}@127.0.0.1/db]", 2),
        ("data.csv", f"data.csv\n  unused: 'https://{SECRET}@127.0.0.1/a.csv'", 0),
        ("datasets:", f"notfy: json://127.0.0.1/{SECRET}\ndatasets:", 2),
        ("0.8", '"{{ env.EVALFLOW_X }}"', 2),
        ("target: y", 'target: "{{ env.EVALFLOW_X }}"', 3),
        ("datasets:", 'vars: {a: "{{ env.EVALFLOW_X }}"}\ndatasets:', 0),
        ("datasets:", f"vars: {{password: {SECRET}}}\nx-unused: {{api_key: {SECRET}}}\ndatasets:", 0),
        ("datasets:", 'report: {title: "{{ env.EVALFLOW_TOKEN }}"}\ndatasets:', 0),
        ("datasets:", f"notify: ['json://127.0.0.1/{SECRET}/{{{{ run_date }}}}']\ndatasets:", 0),
        ("datasets:", f"notify: [{{url: 'json://127.0.0.1/{SECRET}', when: never}}]\ndatasets:", 2),
    ],
)
def test_secrets_reach_no_output(tmp_path, monkeypatch, capfd, old, new, code):
    monkeypatch.setenv("EVALFLOW_X", SECRET)
    monkeypatch.setenv("EVALFLOW_TOKEN", SECRET)
    text = CONFIG.replace(old, new).replace("task:", "dataset: holdout\n    task:")
    file = project(tmp_path, text, top="history: out/history.sqlite")
    (tmp_path / SECRET).symlink_to(tmp_path)
    assert execute(["run", str(file), "-o", str(tmp_path / "out")]) == code
    written = [each.read_bytes() for each in (tmp_path / "out").iterdir()]
    if (history := tmp_path / "out/history.sqlite").exists():
        with closing(sqlite3.connect(history)) as database:
            written += [zlib.decompress(blob) for (blob,) in database.execute("SELECT zlib_json FROM results")]
    assert len(written) >= 4
    assert SECRET.encode() not in b"".join([*written, "".join(capfd.readouterr()).encode()])
