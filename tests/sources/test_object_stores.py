import gzip
import io

import boto3
import polars as pl
import pytest
from moto.server import ThreadedMotoServer

from evalflow.errors import DataError

SECRET = "dummy-secret-for-the-mock"
FRAME = pl.DataFrame({"y": [1.0, 2.0]})


def as_bytes(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    """A mock S3 on loopback. Every client gets its credentials, region and endpoint, so none looks elsewhere."""
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    keys = {"aws_access_key_id": "dummy-key", "aws_secret_access_key": SECRET}
    client = boto3.client("s3", endpoint_url=endpoint, region_name="us-east-1", **keys)
    client.create_bucket(Bucket="scores")
    objects = {
        "one.parquet": as_bytes(FRAME.write_parquet),
        "one.arrow": as_bytes(FRAME.write_ipc),
        "one.xlsx": as_bytes(FRAME.write_excel),
        "one.jsonl": FRAME.write_ndjson().encode(),
        "one.csv.gz": gzip.compress("Title\n\nY;z\n1,0;a\n2,0;b\n".encode("utf-16")),
        "parts/day=1/a.parquet": as_bytes(FRAME[0].write_parquet),
        "parts/day=2/a.parquet": as_bytes(FRAME[1].write_parquet),
        "parts/_SUCCESS": b"",
        "broken.parquet": b"not parquet at all",
    }
    table = tmp_path_factory.mktemp("delta")
    FRAME.write_delta(table)
    objects |= {f"table/{path.relative_to(table)}": path.read_bytes() for path in table.rglob("*.*")}
    for key, content in objects.items():
        client.put_object(Bucket="scores", Key=key, Body=content)
    client.close()
    yield {**keys, "aws_region": "us-east-1", "aws_endpoint_url": endpoint, "aws_allow_http": "true"}
    server.stop()


@pytest.mark.parametrize(
    "key", ["one.parquet", "one.arrow", "one.xlsx", "one.jsonl", "one.csv.gz", "parts", "parts/**/*.parquet", "table"]
)
def test_objects_read_as_local_files_do(read, opened, options, key):
    assert read(f"s3://scores/{key}", {"y": "number"}, storage_options=options) == {"y": [1, 2]}
    assert SECRET not in repr(opened(f"s3://scores/{key}", {}, storage_options=options).describe())


@pytest.mark.parametrize("key", ["one.parquet", "one.jsonl"])
def test_the_environment_may_hold_the_settings(read, options, monkeypatch, key):
    for name in options.keys() - {"aws_allow_http"}:
        monkeypatch.setenv(name.upper(), options[name])
    assert read(f"s3://scores/{key}", {"y": "number"}) == {"y": [1, 2]}


def test_folders_give_partition_columns(read, options):
    assert read("s3://scores/parts/", {"day": "number"}, storage_options=options) == {"day": [1, 2]}


@pytest.mark.parametrize("url", ["s3://scores/absent.csv", "s3://scores/broken.parquet", "s3://absent/one.csv"])
def test_failures_name_the_object_and_no_secret(read, options, url):
    with pytest.raises(DataError, match=url) as raised:
        read(url, {"y": "number"}, storage_options=options)
    assert SECRET not in str(raised.value)
