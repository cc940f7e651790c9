"""Work on another thread that the program does not wait for when it ends."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")


async def in_a_daemon(work: Callable[[], Result]) -> Result:
    """As `asyncio.to_thread`, whose threads are all joined before the loop closes."""
    outcome: Future[Result] = Future()
    outcome.set_running_or_notify_cancel()  # So that it can still be set if nobody waits for it.

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)
