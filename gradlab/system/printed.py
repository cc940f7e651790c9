"""What a user's program prints, passed on a line at a time."""

import io
from collections.abc import Callable, Iterator
from typing import Any

LONGEST_LINE = 2000


def as_shown(line: bytes) -> str:
    """A progress bar redraws its line after a carriage return."""
    return line.decode(errors="replace").rstrip("\r\n").rpartition("\r")[2]


class Printed(io.RawIOBase):
    """Stands where a child process has a pipe. Closing it passes on an unfinished line."""

    name = "<stdout>"

    def __init__(self, on_line: Callable[[str], object]) -> None:
        self._on_line = on_line
        self._rest = b""

    def as_text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self, "utf-8", "replace", write_through=True)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        unread = io.BytesIO(self._rest + bytes(data))
        self._rest = b""
        lines: Iterator[bytes] = iter(lambda: unread.readline(LONGEST_LINE), b"")
        for line in lines:
            if line.endswith(b"\n") or len(line) == LONGEST_LINE:
                self._on_line(as_shown(line))
            else:
                self._rest = line
        return len(data)

    def close(self) -> None:
        if self._rest:
            self.write(b"\n")
        super().close()
