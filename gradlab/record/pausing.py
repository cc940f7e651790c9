"""Running a script as a coroutine, which can pause in its loops where there are no threads.

    for x in xs:                    HOOKS.enter(0)
        step(x)          becomes    for x in xs:
                                        await HOOKS.turn(0)
                                        HOOKS.result(await HOOKS.outcome(HOOKS.twin(step)(x)))

A function's twin is a coroutine, rewritten in the same way. The function itself stays as it is, for
callers that cannot await. All syntax keeps its place in the text, which is what the stepper shows.
"""

import ast
import builtins
import inspect
import sys
import types
import warnings
from collections.abc import Awaitable, Callable, Generator, Iterator
from types import CodeType, CoroutineType, FunctionType, MethodType
from typing import Any, NamedTuple

from gradlab.engine.context import open_tapes
from gradlab.record.script import compiled

_HOOKS = "__gradlab_pausing__"
_LAZY = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
# An await in one of these would be an error, or would change what it is.
_OTHER_SCOPES = (
    *(ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda),
    *(ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
)
_GUARD = f"try: pass\nexcept StopIteration: return {_HOOKS}.stopped()"


class _Stopped(NamedTuple):
    """A coroutine may not raise StopIteration, so a twin returns it, for its caller to raise."""

    error: Any


@types.coroutine
def pause() -> Generator[None, None, None]:
    yield


class PausingScript:
    """`passes` counts those so far. It pauses each time round a loop whose body has made one.

    While `is_overdue`, it pauses in any loop. It never does so with a tape open.
    """

    def __init__(
        self, text: str, filename: str, passes: Callable[[], int], is_overdue: Callable[[], bool]
    ) -> None:
        self._text = text
        self._filename = filename
        self._passes = passes
        self._is_overdue = is_overdue
        self._passes_before: dict[int, int] = {}
        self._twins: dict[CodeType, CodeType | None] = {}

    async def run(self, names: dict[str, Any]) -> None:
        compiled(self._text, self._filename)  # Errors of syntax are those of the text as written.
        module = self._parsed()
        _Rewriter(module).generic_visit(module)
        names["__builtins__"] = {**vars(builtins), _HOOKS: self}
        if coroutine := eval(self._compiled(module, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names):
            await coroutine

    def _parsed(self) -> ast.Module:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(self._text)

    def _compiled(self, module: ast.Module, flags: int = 0) -> CodeType:
        ast.fix_missing_locations(module)
        with warnings.catch_warnings(action="ignore"):
            code: CodeType = compile(module, self._filename, "exec", flags, dont_inherit=True)
        return code

    def _twin_of(self, code: CodeType) -> CodeType | None:
        module = self._parsed()
        _Twinner(module, code).visit(module)
        for each in _codes_in(self._compiled(module)):
            is_same = (each.co_name, each.co_firstlineno) == (code.co_name, code.co_firstlineno)
            if is_same and each.co_flags & inspect.CO_COROUTINE:
                return each
        return None

    # What the rewritten code calls

    def enter(self, loop: int) -> None:
        self._passes_before[loop] = self._passes()

    async def turn(self, loop: int) -> None:
        has_passed = self._passes() > self._passes_before[loop]
        self.enter(loop)
        if (has_passed or self._is_overdue()) and not open_tapes():
            await pause()

    def twin(self, called: Any) -> Any:
        if type(called) is MethodType:
            return MethodType(self.twin(called.__func__), called.__self__)
        if type(called) is not FunctionType or open_tapes():
            return called
        code = called.__code__
        if code.co_filename != self._filename or code.co_flags & _LAZY:
            return called
        if code not in self._twins:
            self._twins[code] = self._twin_of(code)
        if not (twin_code := self._twins[code]):
            return called
        twin = FunctionType(
            twin_code, called.__globals__, None, called.__defaults__, called.__closure__
        )
        twin.__kwdefaults__ = called.__kwdefaults__
        return twin

    def outcome(self, returned: Any) -> Awaitable[Any]:
        is_twins = type(returned) is CoroutineType and returned.cr_code in self._twins.values()
        return returned if is_twins else _ready(returned)

    def stopped(self) -> _Stopped:
        return _Stopped(sys.exception())

    def result(self, outcome: Any) -> Any:
        if type(outcome) is _Stopped:
            raise outcome.error
        return outcome


async def _ready(value: Any) -> Any:
    return value


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield each
            yield from _codes_in(each)


def _hook(name: str, argument: ast.expr, at: ast.AST) -> ast.expr:
    hook = ast.Attribute(ast.Name(_HOOKS, ast.Load()), name, ast.Load())
    return ast.copy_location(ast.Call(hook, [argument], []), at)


class _Rewriter(ast.NodeTransformer):
    """Rewrites one scope."""

    def __init__(self, module: ast.Module) -> None:
        self._defined = {each.name for each in ast.walk(module) if type(each) is ast.FunctionDef}

    def visit(self, node: ast.AST) -> Any:
        return node if isinstance(node, _OTHER_SCOPES) else super().visit(node)

    def visit_For(self, loop: ast.For | ast.While) -> list[ast.stmt]:
        self.generic_visit(loop)
        number = ast.Constant(loop.lineno)
        loop.body.insert(0, ast.Expr(ast.Await(_hook("turn", number, loop))))
        return [ast.copy_location(ast.Expr(_hook("enter", number, loop)), loop), loop]

    def visit_While(self, loop: ast.While) -> list[ast.stmt]:
        return self.visit_For(loop)

    def visit_AnnAssign(self, statement: ast.AnnAssign) -> ast.stmt:
        statement.value = statement.value and self.visit(statement.value)
        return statement

    def visit_Call(self, call: ast.Call) -> ast.expr:
        self.generic_visit(call)
        is_method = isinstance(call.func, ast.Attribute) and call.func.attr in self._defined
        if not (is_method or isinstance(call.func, ast.Name)):
            return call
        call.func = _hook("twin", call.func, call.func)
        return _hook("result", ast.Await(_hook("outcome", call, call)), call)


class _Twinner(ast.NodeTransformer):
    """Turns the function that has this code into its twin."""

    def __init__(self, module: ast.Module, code: CodeType) -> None:
        self._rewriter = _Rewriter(module)
        self._code = code

    def visit_FunctionDef(self, function: ast.FunctionDef) -> ast.AST:
        first_line = min([function.lineno, *(each.lineno for each in function.decorator_list)])
        if (function.name, first_line) != (self._code.co_name, self._code.co_firstlineno):
            return self.generic_visit(function)
        guard = ast.parse(_GUARD).body[0]
        assert isinstance(guard, ast.Try)
        for each in ast.walk(guard):
            ast.copy_location(each, function)
        guard.body = function.body
        twin = ast.AsyncFunctionDef(**dict(ast.iter_fields(function)))
        twin.body = [self._rewriter.visit(guard)]
        return ast.copy_location(twin, function)
