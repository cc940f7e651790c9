"""Running a function in a process of its own, where a crash or an endless loop harms no one."""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Mapping
from os import _exit  # Bound now, since a script may be given another.
from typing import IO, Any, NoReturn

from gradlab.system.descendants import end_group, lead_group
from gradlab.system.printed import LONGEST_LINE, as_shown


class Parent:
    """The child's end: `send` a message up, or take one that came down from `orders`."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._outgoing = outgoing
        self.orders: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._listen, args=[incoming], daemon=True).start()

    def _listen(self, incoming: IO[bytes]) -> None:
        for order in _unpickled(incoming):
            self.orders.put(order)
        _leave()  # The parent has gone, even if it was killed.

    def send(self, message: Any) -> None:
        _send(message, self._outgoing)


class Child:
    """Calls `work(parent, *arguments)`. Each line that it prints goes to `on_line`.

    However it ends, the processes that it started end with it.
    """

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
        self._sweeper = threading.Thread(target=self._end_what_it_leaves, daemon=True)
        self._sweeper.start()
        self.send((work, arguments))

    def _end_what_it_leaves(self) -> None:
        """They would also hold its pipes open, so that it would never seem to have ended."""
        self._process.wait()
        end_group(self._process.pid)

    def _pass_on(self, on_line: Callable[[str], object]) -> None:
        assert self._process.stderr
        # If a line cannot be passed on, the pipe closes, and its next print fails in turn.
        with contextlib.suppress(OSError), self._process.stderr as printed:
            while line := printed.readline(LONGEST_LINE):
                on_line(as_shown(line))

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
        self._sweeper.join()
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        self._printer.join(1)


def serve() -> None:
    """Messages take the pipes of standard input and output, and prints go to standard error."""
    lead_group()
    incoming = os.fdopen(os.dup(0), "rb")
    outgoing = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    work, arguments = pickle.load(incoming)
    with contextlib.suppress(KeyboardInterrupt, BrokenPipeError):
        work(Parent(incoming, outgoing), *arguments)
    _leave()


def _leave() -> NoReturn:
    end_group(os.getpid())
    _exit(0)


def _send(message: Any, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _unpickled(pipe: IO[bytes]) -> Iterator[Any]:
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)
