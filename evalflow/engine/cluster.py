"""Runs the engine's work on a Dask cluster. Dask reruns whatever a lost worker held."""

import asyncio
import logging
import pickle
import sys
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

from evalflow.core.connecting import connect_within
from evalflow.core.plugin_files import FILE_PLUGIN_PREFIX
from evalflow.engine.versions import installed, refuse_other
from evalflow.errors import EvalflowError, import_extra

_CONNECT_SECONDS = 10  # a scheduler that is up accepts at once, so a wrong address should fail soon
_WORKER_SECONDS = 15  # for the first worker to join, as it may have been started with the run
_CLOSE_SECONDS = 3  # the work is done by then, so a goodbye is not worth a long wait
_PULSE_SECONDS = 3  # how often a run that is waiting asks whether the cluster is still there
SILENT_SECONDS = 30  # a busy scheduler may be slow to answer; one that is silent for this long is gone
DESERTED_SECONDS = 45  # time enough for lost workers to be started again


@dataclass(frozen=True)
class Cluster:
    """A handle is a Dask future, so results stay on the workers until they are gathered."""

    client: Any
    remote = True

    def map(self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        name = getattr(getattr(function, "func", function), "__name__", "task").strip("_<>")  # for Dask's dashboard
        versions = installed()
        return [
            self.client.submit(_call, *map(_pack, (versions, function, *arguments)), key=f"{name}-{uuid4().hex}")
            for arguments in calls
        ]

    def gather(self, handles: list[Any]) -> list[Any]:
        return list(_ask(self.client, lambda: self.client.gather(handles)))

    @property
    def threads(self) -> int:
        return max(int(sum(_ask(self.client, self.client.nthreads).values())), 1)


def _ask(client: Any, request: Callable[[], Awaitable[Any]]) -> Any:
    """Wait for as long as the cluster shows signs of life. Dask by itself would wait for ever.

    The request is made in the client's own event loop, where the client's methods give awaitables.
    """

    async def watch() -> Any:
        answer = asyncio.ensure_future(request())
        last_staffed = time.monotonic()
        try:
            while not (await asyncio.wait([answer], timeout=_PULSE_SECONDS))[0]:
                if await _has_workers(client):
                    last_staffed = time.monotonic()
                elif time.monotonic() - last_staffed > DESERTED_SECONDS:
                    raise EvalflowError("The Dask cluster has lost all its workers. Check their logs and their memory.")
            return answer.result()
        finally:
            answer.cancel()

    from distributed.comm.core import CommClosedError

    try:
        return client.sync(watch)
    except CommClosedError:  # an OSError, which would be taken for a fault in the data
        raise _scheduler_lost() from None


async def _has_workers(client: Any) -> bool:
    if client.status != "running":
        raise _scheduler_lost()
    try:
        return bool(await asyncio.wait_for(client.nthreads(), SILENT_SECONDS))
    except OSError:  # as a timeout and a closed connection both are
        raise _scheduler_lost() from None


def _scheduler_lost() -> EvalflowError:
    return EvalflowError("The Dask scheduler stopped answering during the run. Check that it is up, and run again.")


class _Packed:
    """An argument that only the worker unpickles, so that a plugin file need not exist anywhere on the cluster."""

    def __init__(self, value: Any) -> None:
        import cloudpickle

        self.pickled = cloudpickle.dumps(value)


def _pack(argument: Any) -> Any:
    from distributed import Future

    is_handle = isinstance(argument[0] if isinstance(argument, list) and argument else argument, Future)
    return argument if is_handle else _Packed(argument)


def _call(versions: _Packed, *packed: Any) -> Any:
    # A worker may have joined since the run began.
    refuse_other("A Dask worker", installed(), pickle.loads(versions.pickled))
    function, *arguments = (pickle.loads(each.pickled) if isinstance(each, _Packed) else each for each in packed)
    return function(*arguments)


@contextmanager
def connect(scheduler: Any) -> Iterator[Any]:
    """A client for an address, closed afterwards; or the caller's own client, left open."""
    distributed = import_extra("distributed", extra="cluster", purpose="Running on a cluster")
    with ExitStack() as stack:
        stack.enter_context(_plugin_files_travelling())
        client = stack.enter_context(_client_for(distributed, scheduler)) if isinstance(scheduler, str) else scheduler
        try:
            _check_workers(client)
            yield client
        except EvalflowError:
            raise
        except Exception as error:
            if client.status != "running":  # Dask then fails in many ways
                raise _scheduler_lost() from None
            if isinstance(error, distributed.KilledWorker | distributed.CancelledError):
                raise EvalflowError(
                    f"The cluster could not finish the run ({type(error).__name__}). Check that the scheduler is up, "
                    "and that every worker has enough memory."
                ) from error
            raise


def _check_workers(client: Any) -> None:
    deadline = time.monotonic() + _WORKER_SECONDS
    while not _ask(client, client.nthreads):
        if time.monotonic() > deadline:
            raise EvalflowError("The Dask scheduler has no workers. Start some with `dask worker ADDRESS`.")
        time.sleep(0.1)
    for address, theirs in _ask(client, lambda: client.run(installed, on_error="return")).items():
        if isinstance(theirs, OSError):  # the worker has just been lost, which Dask copes with
            continue
        if isinstance(theirs, Exception):
            raise EvalflowError(
                f"The Dask worker at {address} cannot load this version of evalflow: {theirs}. "
                "Install the same packages on every worker as here."
            )
        refuse_other(f"The Dask worker at {address}", theirs, installed())


@contextmanager
def _plugin_files_travelling() -> Iterator[None]:
    import cloudpickle

    with ExitStack() as stack:
        for name in [name for name in sys.modules if name.startswith(FILE_PLUGIN_PREFIX)]:
            cloudpickle.register_pickle_by_value(sys.modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield


@contextmanager
def _client_for(distributed: Any, address: str) -> Iterator[Any]:
    with ExitStack() as stack:
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)  # its tracebacks repeat the errors raised here
        try:
            # Dask's own timeout leaves out the handshake, which is where a frozen scheduler stops.
            new_client = partial(distributed.Client, address, timeout=_CONNECT_SECONDS, set_as_default=False)
            client = connect_within(SILENT_SECONDS, new_client)
        except (OSError, ValueError) as error:
            raise EvalflowError(
                f"No Dask scheduler answers at {address}: {str(error).rstrip('.')}. Check the address, which looks "
                "like tcp://127.0.0.1:8786, and that `dask scheduler` is running."
            ) from error
        try:
            yield client
        finally:
            with suppress(TimeoutError):  # a frozen scheduler does not say goodbye
                client.close(timeout=_CLOSE_SECONDS)
