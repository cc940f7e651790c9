"""Loading a learner's file and its helpers a statement at a time, past the lines that fail."""

import __future__

import ast
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from gradlab.course.grader.statements import DEFINITIONS, Line, code_in, statements_in
from gradlab.record.script import failure_of
from gradlab.record.source import SourceIndex

# After this many statements that had to be stopped, no more time goes on a file's demonstrations.
_MOST_STOPPED = 2
_ESSENTIAL = (*DEFINITIONS, ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign, ast.If, ast.Try)


class Opened(NamedTuple):
    path: Path


class Running(NamedTuple):
    """The statement that has begun, or None once the call that is graded has."""

    line: Line | None


class Skipped(NamedTuple):
    line: Line
    problem: str
    is_syntax: bool


class OwnModules(MetaPathFinder, Loader):
    """Loads the modules in these folders, and tells how it goes.

    `stopped` has the statements that ended an earlier process, each with its problem.
    """

    def __init__(
        self, folders: Sequence[Path], stopped: Mapping[Line, str], tell: Callable[[object], None]
    ) -> None:
        self._folders = folders
        self._stopped = stopped
        self._tell = tell
        self._line: Line | None = None
        self.names: set[str] = set()

    def load(self, path: Path) -> ModuleType:
        """Its name is not __main__, so what it keeps for being run as a script is left out."""
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        module = sys.modules["__answer__"] = ModuleType("__answer__")
        module.__file__ = str(path)
        self.exec_module(module)
        return module

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path)
        if not (spec and spec.origin and spec.origin.endswith(".py")):
            return None
        # A folder may also hold a whole environment, whose modules are not the learner's.
        found = Path(spec.origin).with_suffix("")
        if not any(found.is_relative_to(each / name.partition(".")[0]) for each in self._folders):
            return None
        spec.loader = self
        return spec

    def exec_module(self, module: ModuleType) -> None:
        path = Path(str(module.__file__))
        self.names.add(module.__name__)
        self._tell(Opened(path))
        importer = self._line
        for name, text in code_in(path):
            flags = 0
            for line, statement in statements_in(name, text):
                if isinstance(statement, ast.ImportFrom) and statement.module == "__future__":
                    flags = __future__.annotations.compiler_flag
                self._begin(line)
                if problem := self._run(line, statement, name, flags, module):
                    self._tell(Skipped(line, problem, isinstance(statement, Exception)))
        self._begin(importer)

    def _begin(self, line: Line | None) -> None:
        self._line = line
        self._tell(Running(line))

    def _run(
        self, line: Line, statement: ast.stmt | Exception, name: str, flags: int, module: ModuleType
    ) -> str:
        """Gives what went wrong, if anything did."""
        if isinstance(statement, Exception):
            return told(statement)
        if line in self._stopped:
            return f"{line}: {self._stopped[line]}"
        if len(self._stopped) >= _MOST_STOPPED and not isinstance(statement, _ESSENTIAL):
            return f"{line}: It was not run, after others had to be stopped."
        try:
            code = compile(ast.Module([statement], []), name, "exec", flags, dont_inherit=True)
            exec(code, vars(module))
        except MemoryError:
            raise  # What it took is still held, so the rest needs a new process.
        except BaseException as error:
            return told(error)
        return ""


def told(error: BaseException) -> str:
    """An error with no words of its own, as from a bare assert, gets those of its line."""
    failure = failure_of(error, SourceIndex())
    span = failure.span
    lines = span.source.lines[span.line - 1 : span.line] if span and not error.args else ()
    return ", at ".join([failure.told(), *(f"`{line.strip()}`" for line in lines)])
