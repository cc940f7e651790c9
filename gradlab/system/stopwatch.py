"""How long a thread has been at work."""

import time

# Pyodide has no clock for a thread.
_thread_time = getattr(time, "thread_time", time.monotonic)


class Stopwatch:
    """Time spent waiting counts half, so that a busy machine cuts no short script off."""

    def __init__(self) -> None:
        self._worked, self._passed = _thread_time(), time.monotonic()

    def is_past(self, seconds: float) -> bool:
        passed = time.monotonic() - self._passed
        # The thread's own clock is slow to read, and cannot be ahead of the wall's.
        return passed > seconds and max(_thread_time() - self._worked, passed / 2) > seconds
