"""`--watch`: running a script again, in a process of its own, each time that its code is saved."""

import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from modulefinder import ModuleFinder
from pathlib import Path

from gradlab.engine.errors import InvalidValueError
from gradlab.tracing import files
from gradlab.tracing.data import TraceData
from gradlab.tracing.disk import stamp
from gradlab.tracing.recorder import Limits


class Watcher:
    """`arguments` are those of `gradlab step`, less --watch."""

    def __init__(self, script: Path, arguments: Sequence[str], limits: Limits) -> None:
        self._script, self._arguments, self._limits = script, arguments, limits
        self._stamps = _stamps([script, *_imported_by(script)])
        self._child: subprocess.Popen[bytes] | None = None

    def has_changed(self) -> bool:
        if _stamps(self._stamps).items() <= self._stamps.items():
            return False
        self._stamps |= _stamps([*self._stamps, *_imported_by(self._script)])
        return True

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


def _imported_by(script: Path) -> list[Path]:
    """The files beside a script that it imports, directly or through others."""
    finder = ModuleFinder([str(script.resolve().parent)])
    with suppress(SyntaxError, OSError, ImportError, ValueError):  # Running it will tell of these.
        finder.run_script(str(script))
    return [Path(name) for each in finder.modules.values() if (name := vars(each)["__file__"])]


def _stamps(paths: Iterable[Path]) -> dict[Path, tuple[int, int]]:
    return {path: found for path in paths if (found := stamp(path))}
