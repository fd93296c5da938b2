"""Runs the engine's work on a Dask cluster. Dask reruns whatever a lost worker held."""

import logging
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from evalflow.errors import EvalflowError, import_extra
from evalflow.metrics.registry import FILE_PLUGIN_PREFIX

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 15


@dataclass(frozen=True)
class Cluster:
    """A handle is a Dask future, so results stay on the workers until they are gathered."""

    client: Any
    remote = True

    def map(self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        name = getattr(function, "__name__", "step").strip("_<>")
        return [
            self.client.submit(_call, *map(_pack, (function, *arguments)), key=f"{name}-{uuid4().hex}")
            for arguments in calls
        ]

    def gather(self, handles: list[Any]) -> list[Any]:
        return list(self.client.gather(handles))

    @property
    def threads(self) -> int:
        return max(int(sum(self.client.nthreads().values())), 1)


class _Packed:
    """An argument that only the worker unpickles, so that a plugin file need not exist anywhere on the cluster."""

    def __init__(self, value: Any) -> None:
        import cloudpickle

        self.pickled = cloudpickle.dumps(value)


def _pack(argument: Any) -> Any:
    from distributed import Future

    is_handle = isinstance(argument[0] if isinstance(argument, list) and argument else argument, Future)
    return argument if is_handle else _Packed(argument)


def _call(*packed: Any) -> Any:
    function, *arguments = (pickle.loads(each.pickled) if isinstance(each, _Packed) else each for each in packed)
    return function(*arguments)


@contextmanager
def connect(scheduler: Any) -> Iterator[Any]:
    """A client for an address, closed afterwards; or the caller's own client, left open."""
    distributed = import_extra("distributed", extra="cluster", purpose="Running on a cluster")
    import cloudpickle

    for name in [name for name in sys.modules if name.startswith(FILE_PLUGIN_PREFIX)]:
        cloudpickle.register_pickle_by_value(sys.modules[name])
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
