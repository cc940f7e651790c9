"""The `gradlab` command: pick a subcommand, and turn errors into a message and an exit status."""

import errno
import importlib
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

from gradlab.cli.parsing import UsageError
from gradlab.errors import GradlabError, did_you_mean
from gradlab.system.ascii_fallback import use_stand_ins
from gradlab.version import __version__
from gradlab.views.drawing.text import printable

COMMANDS = {
    "learn": "play a lesson",
    "lessons": "list the lessons, with progress",
    "review": "try again what you got wrong or skipped",
    "step": "step through the gradient of an expression, a script or a trace file",
    "doctor": "name the likely mistakes in one",
    "derive": "write its backward pass in symbols, LaTeX or NumPy",
    "train": "train a model, and watch its loss",
    "export": "write a page, pictures or a handout",
    "site": "write the course and a playground as a web site",
    "worksheet": "write problems to print, and their key",
    "new": "write a lesson to start from",
    "check": "check lessons, or mark exercises",
}

_HELP = """\
usage: gradlab [COMMAND] ...

A debugger for backpropagation. With no command, it opens the course.

commands:
{commands}

Try:  gradlab step "x*x + x" x=3
Each command has its own --help. gradlab --version prints the version."""


def main(arguments: Sequence[str] | None = None) -> int:
    if sys.stdout is None:
        return _refuse("Standard output is closed.", "To discard it, send it to the null device.")
    use_stand_ins()
    try:
        try:
            return _dispatch(list(sys.argv[1:] if arguments is None else arguments))
        finally:
            sys.stdout.flush()
    except GradlabError as error:
        # A longer message draws shapes between its first line and its advice.
        first, *more = str(error).splitlines()
        return _refuse(first, *more[-1:])
    except MemoryError:
        return _refuse("This ran out of memory.", "Use smaller tensors, or fewer steps.")
    except OSError as error:
        _abandon_if_stuck(sys.stdout)
        if _reader_has_left(error):
            _abandon_if_stuck(sys.stderr)
            return 0
        failed = f"Cannot use {error.filename}" if error.filename else "Cannot finish"
        return _refuse(f"{failed}: {error.strerror or error}.")
    except KeyboardInterrupt:
        return 130


def _refuse(problem: str, *advice: str) -> int:
    with suppress(OSError):
        print(*map(printable, (f"gradlab: {problem}", *advice)), sep="\n", file=sys.stderr)
    _abandon_if_stuck(sys.stderr)
    return 2


def _reader_has_left(error: OSError) -> bool:
    """One such as `head`, which has had enough. Windows calls that an invalid argument."""
    is_invalid = sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
    return isinstance(error, BrokenPipeError) or is_invalid


def _abandon_if_stuck(stream: TextIO) -> None:
    """Python would fail again in its last flush, and print that."""
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _dispatch(arguments: list[str]) -> int:
    first = arguments[0] if arguments else ""
    if first in ("-h", "--help", "help"):
        commands = "\n".join(f"  {name:11}{job}" for name, job in COMMANDS.items())
        print(_HELP.format(commands=commands))
        return 0
    if first == "--version":
        print(f"gradlab {__version__}")
        return 0
    if not arguments or first.startswith("--"):
        arguments = ["learn", *arguments]
    command, *rest = arguments
    if command not in COMMANDS:
        hint = did_you_mean(command, COMMANDS).strip() or f'To step it: gradlab step "{command}"'
        raise UsageError(f"There is no command {command}.\n{hint}")
    status: int = importlib.import_module(f"gradlab.cli.{command}").run(rest)
    return status
