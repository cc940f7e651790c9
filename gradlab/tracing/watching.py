"""`--watch`: running a script again, in a process of its own, each time that it is saved."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gradlab.engine.errors import InvalidValueError
from gradlab.tracing import files
from gradlab.tracing.data import TraceData
from gradlab.tracing.recorder import Limits


class Watcher:
    """`arguments` are those of `gradlab step`, less --watch."""

    def __init__(self, script: Path, arguments: Sequence[str], limits: Limits) -> None:
        self._script, self._arguments, self._limits = script, arguments, limits
        self._seen = self._stamp()
        self._child: subprocess.Popen[bytes] | None = None

    def _stamp(self) -> tuple[int, int] | None:
        try:
            found = self._script.stat()
        except FileNotFoundError:  # An editor may save by putting a new file in its place.
            return None
        return found.st_mtime_ns, found.st_size

    def has_changed(self) -> bool:
        before, self._seen = self._seen, self._stamp() or self._seen
        return self._seen != before

    def stop(self) -> None:
        if self._child:
            self._child.kill()

    def run(self) -> TraceData:
        with tempfile.TemporaryDirectory() as folder:
            saved = Path(folder, "pass.gradtrace")
            command = [
                sys.executable,
                "-m",
                "gradlab",
                "step",
                "--save",
                str(saved),
                *self._arguments,
            ]
            quiet = subprocess.DEVNULL
            self._child = child = subprocess.Popen(
                command, stdin=quiet, stdout=quiet, stderr=subprocess.PIPE
            )
            said = child.communicate()[1].decode(errors="replace")
            if not saved.exists():
                problem = said.rpartition("gradlab: ")[2].strip()
                raise InvalidValueError(problem or "The script was stopped before its end.")
            return files.load(saved, self._limits)
