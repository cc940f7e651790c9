"""What a learner's code may take: memory, and time, of which a busy machine costs it none."""

import contextlib
import sys
import threading
import time
import traceback
from collections.abc import Callable
from types import FrameType
from typing import NamedTuple

GIGABYTES_ALLOWED = 2
_LARGEST_FILE = 2**28
_SECONDS_BETWEEN_TICKS = 0.1
# With less of a core than this, the code is asleep, and not waiting for its turn.
_ASLEEP = 0.01
# PyTorch takes seconds to import, which is not the learner's doing. Yet a loop of imports must end.
_IMPORT_RATE = 0.02


class Tick(NamedTuple):
    """The time that the code has had since the last one."""

    seconds: float


def limit_memory_and_files() -> None:
    if sys.platform != "win32":
        import resource

        limits = {
            resource.RLIMIT_DATA: GIGABYTES_ALLOWED * 2**30,
            resource.RLIMIT_FSIZE: _LARGEST_FILE,
            resource.RLIMIT_CORE: 0,
        }
        for kind, most in limits.items():
            with contextlib.suppress(ValueError, OSError):  # It is lower already, or not offered.
                resource.setrlimit(kind, (most, most))


def start_clock(tell: Callable[[Tick], None]) -> None:
    """Counts the calling thread's time on a core, and its time asleep."""
    watched = threading.get_ident()

    def times() -> tuple[float, float]:
        return time.monotonic(), time.process_time() - time.thread_time()

    def tick() -> None:
        before = times()
        while True:
            time.sleep(_SECONDS_BETWEEN_TICKS)
            now = times()
            passed, worked = (new - old for new, old in zip(now, before, strict=True))
            before = now
            is_asleep = worked < _ASLEEP * _SECONDS_BETWEEN_TICKS
            seconds = _SECONDS_BETWEEN_TICKS if is_asleep else min(worked, passed)
            # The learner's modules have a loader of their own.
            is_library = loader_at(sys._current_frames()[watched]).startswith("<frozen importlib")
            tell(Tick(seconds * _IMPORT_RATE if is_library else seconds))

    threading.Thread(target=tick, daemon=True).start()


def loader_at(frame: FrameType) -> str:
    """The file of the loader whose import it is part of, or "" if it is part of none."""
    codes = (each.f_code for each, _ in traceback.walk_stack(frame))
    return next((code.co_filename for code in codes if code.co_name == "exec_module"), "")
