"""Gives up on a server that accepts a connection and then says nothing. Many clients would wait for ever."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any


def connect_within(seconds: float, connect: Callable[[], Any]) -> Any:
    """The connection, or a TimeoutError. One that is made too late is closed."""
    attempt = Future[Any]()

    def try_to_connect() -> None:
        try:
            attempt.set_result(connect())
        except BaseException as error:
            attempt.set_exception(error)

    threading.Thread(target=try_to_connect, daemon=True).start()  # a daemon does not keep the process from ending
    if not wait([attempt], timeout=seconds).done:
        attempt.add_done_callback(lambda late: late.exception() or late.result().close())
        raise TimeoutError(f"it was silent for {seconds} seconds")
    return attempt.result()
