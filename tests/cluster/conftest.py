from contextlib import ExitStack

import pytest

from benchmarks.loopback_cluster import RunningCluster


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield RunningCluster(stack, tmp_path_factory.mktemp("dask"))


@pytest.fixture(scope="module")
def client(cluster):
    from distributed import Client

    cluster.add_worker(), cluster.add_worker()
    with Client(cluster.address, set_as_default=False) as connected:
        connected.wait_for_workers(2, timeout=120)
        yield connected
