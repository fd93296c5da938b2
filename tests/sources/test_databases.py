import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest

from evalflow.config.model import DatasetSpec
from evalflow.data.sources import column_names
from evalflow.data.sources.failures import without_credentials
from evalflow.errors import DataError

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
