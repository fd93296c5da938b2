import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest

import evalflow
from evalflow.errors import ConfigError, DataError, EvalflowError
from evalflow.sources import column_names
from evalflow.sources.failures import without_credentials
from evalflow.spec.sections import DatasetSpec
from tests.project import command

PASSWORD = "tr0ub4dor-and-3"
TABLE = """
CREATE TABLE scores (y boolean, p numeric, zip text, day date, id bigint);
INSERT INTO scores VALUES (true, 0.9, '010', '2026-01-31', 9007199254740993), (false, 1, 'NA', NULL, 2);
"""
KINDS = {"y": "number", "p": "auto", "zip": "auto", "day": "time", "id": "text"}
ROWS = {
    "y": [1, 0],
    "p": [0.9, 1],
    "zip": ["010", "NA"],
    "day": [date(2026, 1, 31), None],
    "id": ["9007199254740993", "2"],
}


@pytest.fixture(scope="module")
def postgres():
    programs = next(Path("/usr/lib/postgresql").glob("*/bin"), None)
    if programs is None:
        pytest.skip("PostgreSQL is not installed")
    import psycopg

    # PostgreSQL refuses to run as root, and its user cannot enter pytest's own folders.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            subprocess.run([programs / program, "-D", "db", *arguments], cwd=folder, user=user, check=True)

        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        Path(folder, "password").write_text(PASSWORD)
        run("initdb", "-U", "reader", "-A", "scram-sha-256", "--pwfile=password", "--no-sync", "--locale=C", "-EUTF8")
        run("pg_ctl", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}", "start")
        uri = f"postgresql://reader:{PASSWORD}@127.0.0.1:{port}/postgres"
        try:
            with psycopg.connect(uri) as connection:
                connection.execute(TABLE)
            yield uri
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture
def sqlite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "my scores #1.db")) as connection:
        connection.executescript(TABLE)
    return f"sqlite:///{tmp_path}/my scores #1.db"


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)


def test_a_query_gives_typed_columns(read, database):
    assert read(None, KINDS, database=database, query="SELECT * FROM scores;") == ROWS
    assert column_names("scored", DatasetSpec(database=database, query="SELECT * FROM scores")) == list(ROWS)


@pytest.mark.parametrize(("zip_code", "scores"), [("010", [0.9]), ("x' OR '1' = '1", [])])
def test_parameters_are_bound_and_not_pasted(read, database, zip_code, scores):
    query = "SELECT p FROM scores WHERE zip = :zip AND zip LIKE '%' AND day >= :since AND id > :least"
    parameters = {"zip": zip_code, "since": "2026-01-01", "least": "1"}
    assert read(None, {"p": "number"}, database=database, query=query, parameters=parameters) == {"p": scores}


def test_a_query_cannot_change_the_data(read, database):
    with pytest.raises(DataError):
        read(None, {"p": "number"}, database=database, query="DELETE FROM scores RETURNING p")
    assert read(None, {"p": "number"}, database=database, query="SELECT p FROM scores") == {"p": ROWS["p"]}


def test_a_faulty_query_gives_the_servers_reason(read, database):
    with pytest.raises(DataError, match="nothing_here"):
        read(None, KINDS, database=database, query="SELECT * FROM nothing_here")


def test_postgres_arrays_json_and_zones(read, postgres):
    query = """SELECT ARRAY[0.1, 0.9] AS p, '{"a": {"b": 2}}'::jsonb AS j, '2026-02-01 01:00+01'::timestamptz AS t"""
    found = read(None, {"p": "vector", "j.a.b": "number", "t": "time"}, database=postgres, query=query)
    assert found == {"p": [[0.1, 0.9]], "j.a.b": [2], "t": [date(2026, 2, 1)]}


def test_the_password_appears_nowhere(opened, postgres):
    assert PASSWORD not in repr(opened(None, KINDS, database=postgres, query="SELECT * FROM scores").describe())
    for uri in (postgres.replace(PASSWORD, f"{PASSWORD}x"), postgres.replace("postgresql:", "nosuch:"), PASSWORD):
        with pytest.raises(DataError) as raised:
            opened(None, KINDS, database=uri, query="SELECT 1")
        assert PASSWORD not in str(raised.value)


def test_a_missing_sqlite_file_is_not_created(read, tmp_path):
    with pytest.raises(DataError, match=r"absent\.db"):
        read(None, KINDS, database=f"sqlite:///{tmp_path}/absent.db", query="SELECT 1")
    assert not (tmp_path / "absent.db").exists()


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("postgresql://me:s3/c@ret@db.invalid:5432/scores", "postgresql://db.invalid:5432/scores"),
        ("postgresql://me@corp:secret@db.invalid/scores", "postgresql://db.invalid/scores"),
        ("postgresql://db.invalid/scores?password=secret", "postgresql://db.invalid/scores"),
        ("postgresql://db.invalid:5432/scores?password=sec@ret", "postgresql://***"),
        ("s3://bucket/me@2x/part?.csv", "s3://bucket/me@2x/part?.csv"),
    ],
)
def test_sources_are_named_without_credentials(uri, shown):
    assert without_credentials(uri) == shown


def scores(read, database, query, **options):
    return read(None, {"p": "number"}, database=database, query=query, **options)["p"]


@pytest.mark.parametrize(
    "query",
    [
        """SELECT p FROM scores WHERE "zpi" <> 'x'""",
        """SELECT "zpi" AS p FROM scores""",
        """SELECT p FROM scores ORDER BY "zpi" LIMIT 1""",
        """WITH a AS (SELECT p FROM scores /* it's */ WHERE "zpi" IS NOT NULL) SELECT * FROM a""",
    ],
)
def test_a_misspelt_name_in_double_quotes_is_not_text(read, database, query):
    with pytest.raises(DataError, match="zpi"):
        scores(read, database, query)


def test_sqlite_takes_real_names_in_double_quotes(read, sqlite):
    query = """SELECT max("p"), "p" AS "a ""b"" `c`", 1 AS [it's "d"] FROM "scores" WHERE "zip" <> '"x"' -- "no" """
    found = read(None, {'max("p")': "number", 'a "b" `c`': "number"}, database=sqlite, query=query)
    assert list(found.values()) == [[1], [1]]


SQLITE_URIS = [
    "sqlite:///{}?mode=ro",
    "sqlite:///{}?mode=rwc&timeout=10",
    "sqlite:///file:{}?mode=ro&immutable=1&uri=true",
    "sqlite+pysqlite:///{}",
    "sqlite+pysqlite:///{}?check_same_thread=false",
    "sqlite+aiosqlite:///{}",
]


@pytest.mark.parametrize("uri", SQLITE_URIS)
def test_every_spelling_of_sqlite_only_reads(read, sqlite, tmp_path, uri):
    file = tmp_path / "my scores #1.db"
    before = file.read_bytes()
    assert scores(read, uri.format(file), "SELECT p FROM scores") == ROWS["p"]
    with pytest.raises(DataError, match="readonly"):
        scores(read, uri.format(file), "DROP TABLE scores")
    with pytest.raises(DataError, match=r"no SQLite file at .*typo\.db"):
        scores(read, uri.format(tmp_path / "typo.db"), "SELECT 1 AS p")
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], before)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("day = :day::date", [0.9]),
        ("day = :day::text::date AND id > :least::int", [0.9]),
        (r"day = :day\:\:date", [0.9]),
        ("""('{"a":1}'::jsonb ->> 'a')::int = p""", [1]),
        ("zip || ':test' LIKE '0%:test'", [0.9]),
        ("zip = 'NA' -- see :note, it's here\n AND id > :least", [1]),
        ("/* :day or :other */ zip = 'NA'", [1]),
        ("length(' :day') = 5 AND day = :day", [0.9]),
        ("length($$it's :x$$) = 7 AND length($q$ :y$q$) = 3 AND day = :day", [0.9]),
        (r"length(E'it\'s :x') = 7 AND day = :day", [0.9]),
        ("(ARRAY[1, 2, 3])[:1] = ARRAY[p::int] AND (ARRAY[1, 2, 3])[2:id % 5] = ARRAY[2]", [1]),
        ("""(SELECT 1 AS " :x") = p""", [1]),
    ],
)
def test_postgres_colons_that_are_no_placeholders(read, postgres, condition, expected):
    parameters = {"day": "2026-01-31", "least": "1"}
    assert scores(read, postgres, f"SELECT p FROM scores WHERE {condition}", parameters=parameters) == expected


@pytest.mark.parametrize(
    ("condition", "value"),
    [
        ("day < TIMESTAMPTZ '{{ t }}'", "2026-02-03T00:00:00Z"),
        ("day < TIMESTAMP WITH TIME ZONE '{{ t }}'", "2026-02-03 00:00:00-05:00"),
        ("day < timestamptz '{{ t }}'", "2026-02-03 00:00 Europe/Berlin"),
        ("day < DATE '{{ t }}'", "20260203"),
        ("day < DATE '2026-01-30' + INTERVAL '{{ t }}'", "1 day 2 hours"),
        ("day + TIME '{{ t }}' > '2026-01-31 09:00'", "10:30"),
        ("zip = $${{ t }}$$", "010"),
    ],
)
def test_postgres_typed_literals_take_variables(postgres, condition, value):
    dataset = {"database": postgres, "query": f"SELECT p, 0 AS zero FROM scores WHERE {condition}"}
    evaluation = {"task": "regression", "target": "zero", "models": {"m": "p"}, "metrics": ["mae"]}
    config = {"vars": {"t": value}, "datasets": {"scored": dataset}, "evaluations": {"e": evaluation}}
    assert evalflow.run(config).metrics["value"].to_list() == [pytest.approx(0.9)]


@pytest.mark.parametrize(
    ("condition", "message"),
    [("zip <> ':zip'", "inside quotes"), ("zip <> :zips", "has no 'zips'. Did you mean 'zip'")],
)
def test_a_placeholder_that_would_get_no_value_is_refused(read, database, condition, message):
    with pytest.raises(ConfigError, match=message):
        scores(read, database, f"SELECT p FROM scores WHERE {condition}", parameters={"zip": "010"})


@pytest.fixture
def silent_port():
    """It accepts connections, and says nothing."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


@pytest.mark.parametrize(
    ("scheme", "message"),
    [
        ("snowflake", 'pip install "snowflake-sqlalchemy"'),
        ("mysql", 'pip install "mysqlclient"'),
        ("postgresql+nodriver", "driver's name"),
        ("nosuch", "its SQLAlchemy dialect"),
    ],
)
def test_a_missing_dialect_says_what_to_install(read, silent_port, scheme, message):
    with pytest.raises(EvalflowError, match=message):
        scores(read, f"{scheme}://me:{PASSWORD}@127.0.0.1:{silent_port}/db", "SELECT 1")


def test_a_silent_port_is_given_up(read, silent_port, monkeypatch):
    monkeypatch.setattr("evalflow.sources.database_server.CONNECT_SECONDS", 1)
    with pytest.raises(DataError, match=rf"127.0.0.1:{silent_port}/db did not answer"):
        scores(read, f"postgresql://me:{PASSWORD}@127.0.0.1:{silent_port}/db", "SELECT 1")


# Were one of these cut at its first @, what follows would still be this machine.
@pytest.mark.parametrize(
    "password", ["hunter@127.0.0.1:PORT/two", "hunter@127.0.0.1:PORT?two", "hunter@127.0.0.1:PORT?a=two"]
)
def test_a_password_with_a_bare_at_sign_is_sent_nowhere(read, silent_port, password):
    uri = f"postgresql://me:{password}@127.0.0.1:PORT/db".replace("PORT", str(silent_port))
    with pytest.raises(DataError, match="%40") as raised:
        scores(read, uri, "SELECT 1")
    assert not re.search("hunter|two", str(raised.value))


def test_an_at_sign_in_an_option_is_no_fault(read, postgres):
    assert scores(read, f"{postgres}?application_name=me@corp", "SELECT p FROM scores") == ROWS["p"]


ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


@pytest.mark.parametrize(
    "select", ["SELECT max(i) AS p FROM n, scores", "SELECT p FROM n CROSS JOIN scores WHERE i < 5"]
)
def test_sigterm_ends_a_sqlite_query(sqlite, tmp_path, select):
    evaluation = {"task": "regression", "target": "p", "models": {"m": "p"}}
    query = ENDLESS + select
    config = {"datasets": {"d": {"database": sqlite, "query": query}}, "evaluations": {"e": evaluation}}
    (tmp_path / "c.yaml").write_text(json.dumps(config))
    with subprocess.Popen(command("run", "c.yaml"), cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until_read(sqlite.removeprefix("sqlite:///"), process)
            process.terminate()
            assert "Interrupted" in process.communicate(timeout=30)[1]
        finally:
            process.kill()


def wait_until_read(file, process):
    """A running query keeps writers out."""
    with closing(sqlite3.connect(file, timeout=0.5, isolation_level=None)) as writer:
        while process.poll() is None:
            try:
                writer.executescript("BEGIN EXCLUSIVE; ROLLBACK")
            except sqlite3.OperationalError:
                return
            time.sleep(0.1)


@pytest.mark.parametrize(
    "uri",
    [
        "postgresql://127.0.0.1:hunter2",
        "postgresql://reader:WORD@ADDRESS/postgres password=hunter2",
        "postgresql://reader:WORD@ADDRESS/postgres;PWD=hunter2",
        "postgresql://reader:hunter2 it's@ADDRESS/postgres",
        "postgresql://me@corp:hunter2@ADDRESS/postgres",
        "postgresql://reader@ADDRESS/postgres?pasword=hunter2",
        "postgresql:/reader:hunter2@ADDRESS/postgres",
        "host=127.0.0.1 password=hunter2",
    ],
)
def test_no_parser_or_server_gets_to_repeat_a_password(read, postgres, uri):
    address = re.search("@(.*)/", postgres)[1]
    with pytest.raises(DataError) as raised:
        scores(read, uri.replace("ADDRESS", address).replace("WORD", PASSWORD), "SELECT 1")
    assert "hunter2" not in str(raised.value)
