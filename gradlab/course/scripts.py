"""Running a whole program from its text: in a process of its own, where there are processes."""

import functools
import importlib.util
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gradlab.errors import InvalidValueError
from gradlab.record.programs import kind_of
from gradlab.record.watching import Watcher
from gradlab.system import host
from gradlab.system.disk import scratch_folder
from gradlab.trace.data import TraceData
from gradlab.trace.limits import Limits

# A page waits for it, and takes a long silence for an endless loop.
_SECONDS_OF_TRAINING = 2
_NO_PYTORCH = (
    "PyTorch cannot run in a browser.\n"
    "To step this program, save it on your own computer and run: gradlab step FILE.py"
)


def trace_program(
    code: str,
    name: str = "program.py",
    on_line: Callable[[str], object] = lambda _: None,
    **options: Any,
) -> TraceData:
    """A NumPy or gradlab program, run in this process. What it prints goes to `on_line`.

    If it raises, the trace holds what ran, and the error. `options` are those of `trace_script`.
    """
    from gradlab.doctor.diagnosis import findings_in
    from gradlab.doctor.handwritten.script import trace_numpy_script
    from gradlab.record.compartment import run_apart
    from gradlab.record.script import trace_script

    with _saved(code, name) as script:
        kind = kind_of(script)
        if kind == "torch":
            raise InvalidValueError(_NO_PYTORCH)
        hear = functools.partial(trace_script, script)
        if kind == "numpy":
            hear = functools.partial(trace_numpy_script, script, patience=_SECONDS_OF_TRAINING)
        trace = run_apart(functools.partial(hear, **options), on_line)
    if not trace.results and not trace.failure:
        raise InvalidValueError("\n".join([*map(str, findings_in(trace)), *trace.notes[:1]]))
    return trace


class ScriptListener:
    """For the programs that a lesson shows."""

    _runner: Watcher | None = None

    def hear(self, code: str) -> TraceData:
        is_pytorch = "import torch" in code
        name = "in_pytorch.py" if is_pytorch else "in_numpy.py"
        if not host.HAS_PROCESSES:
            return trace_program(code, name)
        if is_pytorch and not importlib.util.find_spec("torch"):
            raise InvalidValueError("To step this, install PyTorch: pip install torch")
        with _saved(code, name) as script:
            self._runner = Watcher(script, [str(script)], Limits())
            return self._runner.run()

    def stop(self) -> None:
        if self._runner:
            self._runner.stop()


@contextmanager
def _saved(code: str, name: str) -> Iterator[Path]:
    with scratch_folder() as folder:
        script = Path(folder, name)
        script.write_text(code, encoding="utf-8", errors="replace")
        yield script
