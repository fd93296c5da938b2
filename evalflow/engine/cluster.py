"""Runs the engine's work on a Dask cluster. Dask reruns whatever a lost worker held."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from evalflow.errors import EvalflowError, import_extra

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 15


@dataclass(frozen=True)
class Cluster:
    """A handle is a Dask future, so results stay on the workers until they are gathered."""

    client: Any
    remote = True

    def map(self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        return [self.client.submit(function, *arguments, pure=False) for arguments in calls]

    def gather(self, handles: list[Any]) -> list[Any]:
        return list(self.client.gather(handles))

    @property
    def threads(self) -> int:
        return max(int(sum(self.client.nthreads().values())), 1)


@contextmanager
def connect(scheduler: Any) -> Iterator[Any]:
    """A client for an address, closed afterwards; or the caller's own client, left open."""
    distributed = import_extra("distributed", extra="cluster", purpose="Running on a cluster")
    with ExitStack() as stack:
        client = stack.enter_context(_client_for(distributed, scheduler)) if isinstance(scheduler, str) else scheduler
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise EvalflowError("The Dask scheduler has no workers. Start some with `dask worker ADDRESS`.") from None
        try:
            yield client
        except (distributed.KilledWorker, distributed.CancelledError, distributed.comm.CommClosedError) as error:
            raise EvalflowError(
                f"The cluster could not finish the run ({type(error).__name__}). Check that the scheduler is up, and "
                "that every worker has enough memory and the same evalflow installed."
            ) from error


def _client_for(distributed: Any, address: str) -> Any:
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its tracebacks repeat the errors raised here
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise EvalflowError(
            f"No Dask scheduler answers at {address}: {str(error).rstrip('.')}. Check the address, which looks like "
            "tcp://127.0.0.1:8786, and that `dask scheduler` is running."
        ) from error
