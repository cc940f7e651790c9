"""Running a function in a process of its own, where a crash or an endless loop harms no one."""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Mapping
from typing import IO, Any

_LONGEST_LINE = 2000


class Parent:
    """The child's end: `send` a message up, or take one that came down from `orders`."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self.orders: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        for order in _unpickled(self._incoming):
            self.orders.put(order)
        os._exit(1)  # The parent has gone, even if it was killed.

    def send(self, message: Any) -> None:
        _send(message, self._outgoing)


class Child:
    """Calls `work(parent, *arguments)`. Each line that it prints goes to `on_line`."""

    def __init__(
        self,
        work: Callable[..., None],
        *arguments: Any,
        on_line: Callable[[str], object],
        environment: Mapping[str, str] = {},
    ) -> None:
        # -P keeps a file in the current folder from standing in for a library.
        command = [sys.executable, "-P", "-u", "-c", f"import {__name__} as child; child.serve()"]
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**environment, **os.environ, "PYTHONIOENCODING": "utf-8:replace"},
        )
        self.was_stopped = False
        self._printer = threading.Thread(target=self._pass_on, args=[on_line], daemon=True)
        self._printer.start()
        self.send((work, arguments))

    def _pass_on(self, on_line: Callable[[str], object]) -> None:
        assert self._process.stderr
        with self._process.stderr as printed:
            while line := printed.readline(_LONGEST_LINE):
                # A progress bar redraws its line after a carriage return.
                on_line(line.decode(errors="replace").rstrip("\r\n").rpartition("\r")[2])

    def send(self, order: Any) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):  # It has ended, which `messages` will show.
            _send(order, self._process.stdin)

    def messages(self) -> Generator[Any, None, None]:
        """All that it sends, until it ends."""
        assert self._process.stdout
        with self._process.stdout as sent:
            yield from _unpickled(sent)

    def stop(self) -> None:
        assert self._process.stdin
        self.was_stopped = True
        self._process.kill()
        self._process.wait()
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        self._printer.join(1)


def serve() -> None:
    """Messages take the pipes of standard input and output, and prints go to standard error."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    work, arguments = pickle.load(incoming)
    with contextlib.suppress(KeyboardInterrupt, BrokenPipeError):
        work(Parent(incoming, outgoing), *arguments)
    os._exit(0)


def _send(message: Any, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _unpickled(pipe: IO[bytes]) -> Iterator[Any]:
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)
