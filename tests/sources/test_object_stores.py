import gzip
import io
import os
import socket
import threading
from collections import Counter
from contextlib import contextmanager, nullcontext

import boto3
import polars as pl
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

from evalflow.errors import ConfigError, DataError
from evalflow.sources import one_version_of_each

SECRET = "dummy-secret-for-the-mock"
KEYS = {"aws_access_key_id": "dummy-key", "aws_secret_access_key": SECRET}
FRAME = pl.DataFrame({"y": [1.0, 2.0]})


def as_bytes(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


@pytest.fixture(scope="module", autouse=True)
def _no_metadata_service():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@contextmanager
def serving(application, ssl_context=None):
    server = make_server("127.0.0.1", 0, application, threaded=True, ssl_context=ssl_context)
    thread = threading.Thread(target=server.serve_forever)
    thread.start()
    try:
        yield f"{'https' if ssl_context else 'http'}://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        thread.join()


@pytest.fixture(scope="module")
def s3():
    return DomainDispatcherApplication(create_backend_app)


@pytest.fixture(scope="module")
def client(s3):
    """A mock S3 on loopback. Every client gets its credentials, region and endpoint, so none looks elsewhere."""
    with serving(s3) as endpoint:
        client = boto3.client("s3", endpoint_url=endpoint, region_name="us-east-1", **KEYS)
        client.create_bucket(Bucket="scores")
        yield client
        client.close()


def put(client, objects):
    for key, content in objects.items():
        client.put_object(Bucket="scores", Key=key, Body=content)


@pytest.fixture(scope="module")
def options(client, tmp_path_factory):
    objects = {
        "one.parquet": as_bytes(FRAME.write_parquet),
        "one.arrow": as_bytes(FRAME.write_ipc),
        "stream.arrow": as_bytes(FRAME.write_ipc_stream),
        "one.xlsx": as_bytes(FRAME.write_excel),
        "one.jsonl": FRAME.write_ndjson().encode(),
        "one.csv.gz": gzip.compress("Title\n\nY;z\n1,0;a\n2,0;b\n".encode("utf-16")),
        "parts/day=1/a.parquet": as_bytes(FRAME[0].write_parquet),
        "parts/day=2/a.parquet": as_bytes(FRAME[1].write_parquet),
        "parts/_SUCCESS": b"",
        "broken.parquet": b"not parquet at all",
    }
    table = tmp_path_factory.mktemp("delta")
    for rows in (FRAME * 10, FRAME):
        rows.with_columns(day=1).write_delta(table, mode="overwrite", delta_write_options={"partition_by": "day"})
    for name in ("table", "lake/model=a/scores.parquet"):
        objects |= {f"{name}/{path.relative_to(table)}": path.read_bytes() for path in table.rglob("*.*")}
    put(client, objects)
    return {**KEYS, "aws_region": "us-east-1", "aws_endpoint_url": client.meta.endpoint_url}


@pytest.mark.parametrize(
    "key", ["one.parquet", "one.arrow", "one.xlsx", "one.jsonl", "one.csv.gz", "parts", "parts/**/*.parquet", "table"]
)
def test_objects_read_as_local_files_do(read, opened, options, key):
    assert read(f"s3://scores/{key}", {"y": "number"}, storage_options=options) == {"y": [1, 2]}
    assert SECRET not in repr(opened(f"s3://scores/{key}", {}, storage_options=options).describe())


@pytest.mark.parametrize("key", ["one.parquet", "one.jsonl"])
def test_the_environment_may_hold_the_settings(read, options, monkeypatch, key):
    for name in options:
        monkeypatch.setenv(name.upper(), options[name])
    assert read(f"s3://scores/{key}", {"y": "number"}) == {"y": [1, 2]}


def test_folders_give_partition_columns(read, options):
    assert read("s3://scores/parts/", {"day": "number"}, storage_options=options) == {"day": [1, 2]}


@pytest.mark.parametrize("url", ["s3://scores/absent.csv", "s3://scores/broken.parquet", "s3://absent/one.csv"])
def test_failures_name_the_object_and_no_secret(read, options, url):
    with pytest.raises(DataError, match=url) as raised:
        read(url, {"y": "number"}, storage_options=options)
    assert SECRET not in str(raised.value)


Y = {"y": "number"}
EACH_READER = ["one.parquet", "one.arrow", "stream.arrow", "one.jsonl", "table"]


@pytest.mark.parametrize("key", ["table/day=1", "table/*/*.parquet", "table/d*", "lake", "lake/*", "lake/*/*/day=1"])
def test_the_files_of_a_delta_table_are_not_read_as_parquet(read, options, key):
    with pytest.raises(DataError, match=r"Delta table s3://scores/(table|lake/model=a/scores.parquet),"):
        read(f"s3://scores/{key}", Y, storage_options=options)


def test_a_delta_table_may_be_named_like_a_file(read, options):
    assert read("s3://scores/lake/model=a/scores.parquet", Y, storage_options=options) == {"y": [1, 2]}


def test_credentials_that_may_not_list_above_the_dataset_still_serve(read, options, s3):
    def guarded(environ, start_response):
        if "prefix=" in environ["QUERY_STRING"] and "prefix=parts" not in environ["QUERY_STRING"]:
            start_response("403 Forbidden", [])
            return [b"<Error><Code>AccessDenied</Code></Error>"]
        return s3(environ, start_response)

    with serving(guarded) as endpoint:
        for key in ("parts", "one.parquet"):
            found = read(f"s3://scores/{key}", Y, storage_options=options | {"aws_endpoint_url": endpoint})
            assert found == {"y": [1, 2]}


@pytest.mark.parametrize(("suffix", "write"), [("parquet", FRAME.write_parquet), ("csv", FRAME.write_csv)])
def test_an_empty_object_is_refused(read, client, options, suffix, write):
    put(client, {f"cut-{suffix}/a.{suffix}": as_bytes(write), f"cut-{suffix}/b.{suffix}": b""})
    for key in ("", f"*.{suffix}", f"b.{suffix}"):
        with pytest.raises(DataError, match=f"b.{suffix} is empty"):
            read(f"s3://scores/cut-{suffix}/{key}", Y, storage_options=options)


def test_folder_markers_and_sparks_empty_parts_hold_no_rows(read, client, options):
    empty = ["out.csv", "out.csv/", "out.csv/a.csv/", "out.csv/b_$folder$", "out.csv/_SUCCESS", "out.csv/part-0.csv"]
    put(client, dict.fromkeys(empty, b"") | {"out.csv/part-1.csv": as_bytes(FRAME.write_csv)})
    for key in ("out.csv", "out.csv/", "out.csv/*.csv"):
        assert read(f"s3://scores/{key}", Y, storage_options=options) == {"y": [1, 2]}


def test_an_object_that_is_overwritten_during_the_run_is_refused(opened, client, options):
    put(client, {"live.parquet": as_bytes(FRAME.write_parquet)})
    with pytest.raises(DataError, match=r"live\.parquet was .* during the run"), one_version_of_each():
        opened("s3://scores/live.parquet", Y, storage_options=options)
        put(client, {"live.parquet": as_bytes((FRAME * 2).write_parquet)})


@pytest.mark.parametrize("key", EACH_READER)
@pytest.mark.parametrize(
    "settings",
    [
        {"timeout": "30s", "max_retries": "2", "allow_invalid_certificates": "False"},
        {"TIMEOUT": "30", "connect_timeout": "2.5", "AWS_ALLOW_HTTP": "yes", "retry_timeout_ms": "900"},
        {"AWS_S3_ALLOW_UNSAFE_RENAME": "true", "aws_session_token": "from-a-file\n"},
    ],
)
def test_connection_settings_suit_every_format(read, options, key, settings):
    before = dict(os.environ)
    assert read(f"s3://scores/{key}", Y, storage_options=options | settings) == {"y": [1, 2]}
    assert dict(os.environ) == before


@pytest.mark.parametrize("key", EACH_READER)
def test_a_self_signed_certificate_is_taken_only_if_allowed(read, options, s3, key):
    with serving(s3, ssl_context="adhoc") as endpoint:
        secure = options | {"aws_endpoint_url": endpoint, "max_retries": "0"}
        with pytest.raises(DataError, match="cannot be read"):
            read(f"s3://scores/{key}", Y, storage_options=secure)
        allowed = secure | {"allow_invalid_certificates": "true"}
        assert read(f"s3://scores/{key}", Y, storage_options=allowed) == {"y": [1, 2]}


@pytest.mark.parametrize("key", EACH_READER)
@pytest.mark.parametrize("retries", [0, 2])
def test_a_failing_download_is_retried_as_often_as_asked(read, options, s3, key, retries):
    failures = Counter()

    def flaky(environ, start_response):
        path = environ["PATH_INFO"]
        if environ["REQUEST_METHOD"] == "GET" and "." in path and failures[path] < 2:
            failures[path] += 1
            start_response("500 Internal Server Error", [])
            return [b""]
        return s3(environ, start_response)

    with serving(flaky) as endpoint, nullcontext() if retries else pytest.raises(DataError, match="500"):
        settings = options | {"aws_endpoint_url": endpoint, "max_retries": str(retries)}
        assert read(f"s3://scores/{key}", Y, storage_options=settings) == {"y": [1, 2]}


@pytest.mark.parametrize("file_format", ["parquet", "csv", "delta"])
def test_a_silent_store_is_given_up_after_the_timeout(read, options, file_format):
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(DataError, match="cannot be read") as raised:
        settings = {"aws_endpoint_url": f"http://127.0.0.1:{silent.getsockname()[1]}", "timeout": "0.3"}
        read("s3://scores/any", Y, format=file_format, storage_options=options | settings | {"max_retries": "0"})
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize("setting", ["timeout", "max_retries", "allow_invalid_certificates", "aws_endpoint_url"])
def test_a_setting_of_the_wrong_kind_is_named(read, options, setting):
    with pytest.raises(ConfigError, match=f"`{setting}` under `storage_options` must be"):
        read("s3://scores/one.parquet", Y, storage_options=options | {setting: "plenty"})


@pytest.mark.parametrize(
    ("url", "settings"),
    [
        ("s3://me:123/hunter2@scores/one.jsonl", {}),
        ("s3://me:hunter2@scores/absent.jsonl", {}),
        ("s3://scores/absent.jsonl?signature=hunter2", {}),
        ("s3://scores/one.jsonl", {"aws_session_token": "hunter2\nhunter2"}),
        ("s3://scores/one.jsonl", {"aws_sesion_token": "hunter2"}),
    ],
)
def test_a_misplaced_secret_is_not_repeated(read, options, url, settings):
    with pytest.raises(DataError) as raised:
        read(url, Y, storage_options=options | settings)
    assert "hunter2" not in str(raised.value)
