"""Printable worksheets: the graph with blanks to fill, and an answer key in the same layout."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from gradlab.arrays import Array
from gradlab.course.blocks.program import Program, written
from gradlab.publish.pictures.pdf import write_pdf
from gradlab.publish.pictures.terminal_shapes import inks
from gradlab.publish.worksheets.formulas import FormulaProblem
from gradlab.publish.worksheets.key_digits import key_digits
from gradlab.system.disk import replacing
from gradlab.trace.labels import with_stored_names
from gradlab.trace.steps import Steps
from gradlab.views.drawing.canvas import Canvas
from gradlab.views.drawing.text import cut, width_of, wrap
from gradlab.views.graph.drawing import Graph
from gradlab.views.numbers import with_shape
from gradlab.views.state import ViewState
from gradlab.views.words.notation import statement
from gradlab.wording import listed, number

_A4 = (8.27, 11.69)
# The rows stop short enough for US Letter too.
_WIDTH = 88
_HEIGHT = 63
_TOP = 4
_BOX = 9
_BLANK = "_" * 7


def key_path(path: Path) -> Path:
    return path.with_stem(f"{path.stem}-key")


def write_worksheets(
    path: Path,
    title: str,
    variants: Sequence[Sequence[Program | FormulaProblem]],
    seed: int,
    on_progress: Callable[[int, int], None],
) -> set[str]:
    """Each variant is a list of problems. It returns the letters that it could not draw."""
    count = len(variants)

    def pages(is_key: bool) -> Iterator[Canvas]:
        for at, problems in enumerate(variants):
            on_progress(count + at if is_key else at, 2 * count)
            yield from _pages(title, f"variant {at + 1} · seed {seed}", problems, is_key)

    colours = inks("light", presenting=True)
    colours = {role: ink._replace(is_bold="strong" in role) for role, ink in colours.items()}
    # Both are finished before either takes an old one's place, so a sheet never has a stale key.
    with replacing(path) as sheet, replacing(key_path(path)) as key:
        lacking = write_pdf(sheet, pages(False), colours, _A4)
        return lacking | write_pdf(key, pages(True), colours, _A4)


def _pages(
    title: str, variant: str, problems: Sequence[Program | FormulaProblem], is_key: bool
) -> list[Canvas]:
    pages: list[Canvas] = []
    y = _HEIGHT
    for at, program in enumerate(problems, 1):
        lead = f"{at}. " if len(problems) > 1 else ""
        if isinstance(program, FormulaProblem):
            drawn = [_paragraph(program.lines(lead, is_key))]
        else:
            drawn = list(_Problem(program, is_key).blocks(lead))
        blocks = [part for each in drawn for part in _split(each)]
        whole = sum(block.height + 1 for block in blocks)
        for block in blocks:
            needed = whole if block is blocks[0] and whole <= _HEIGHT - _TOP else block.height
            if y + needed > _HEIGHT:
                pages.append(_headed(title, variant, is_key))
                y = _TOP
            pages[-1].paste(0, y, block)
            y += block.height + 1
        y += 1
    return pages


def _split(block: Canvas) -> Iterator[Canvas]:
    """What is taller than a page goes on over the next."""
    for top in range(0, block.height, _HEIGHT - _TOP):
        yield block.cropped(0, top, block.width, min(block.height - top, _HEIGHT - _TOP))


def _headed(title: str, variant: str, is_key: bool) -> Canvas:
    page = Canvas(_WIDTH, _HEIGHT)
    page.put(0, 0, cut(title, _WIDTH - len(variant) - 2), "strong")
    page.put(_WIDTH - len(variant), 0, variant, "quiet")
    text, role = ("ANSWER KEY", "alarm") if is_key else ("Name: " + "_" * 40, "quiet")
    page.put(0, 2, text, role)
    return page


def _in_full(given: Array) -> str:
    """The key is worked out from every digit of what is given, so the sheet shows them all."""
    return written(np.asarray(given), digits=15)


def _side_by_side(statements: Sequence[str]) -> list[str]:
    rows: list[str] = []
    for each in statements:
        fits = rows and width_of(f"{rows[-1]};  {each}") <= _WIDTH
        rows.append(f"{rows.pop()};  {each}" if fits else each)
    return rows


def _paragraph(lines: Sequence[tuple[str, str]]) -> Canvas:
    rows = [(row, role) for text, role in lines for row in wrap(text, _WIDTH)]
    canvas = Canvas(_WIDTH, len(rows))
    for y, (row, role) in enumerate(rows):
        canvas.put(0, y, row, role)
    return canvas


class _Problem:
    def __init__(self, program: Program, is_key: bool) -> None:
        self._trace = with_stored_names(program.trace)
        self._steps = Steps(self._trace)
        self._is_key = is_key
        self._seeded = {seed.value for seed in self._trace.seeds}
        self._digits, self._gradient_digits = key_digits(self._trace)

    def blocks(self, lead: str) -> Iterator[Canvas]:
        trace = self._trace
        wanted = listed([f"d{target.name}" for target in trace.targets], most=12)
        lines = [(f"{lead}Run forward, then backward, to find {wanted}.", "strong")]
        assert trace.recipe
        given = [f"{name} = {_in_full(value)}" for name, value in trace.recipe.inputs.items()]
        lines += [(row, "value") for row in _side_by_side([*given, *trace.recipe.text.split("\n")])]
        for seed in trace.seeds:
            start = f"d{trace.values[seed.value].name} = {_in_full(seed.fitted)}"
            lines += [(f"Start from {start}. Three significant digits will do.", "quiet")]
        yield _paragraph(lines)
        graph = Graph(self._steps, self._labels)
        yield from graph.bands(ViewState(self._steps.filter_start), _WIDTH, _HEIGHT - _TOP)
        tensors = [at for at, value in enumerate(trace.values) if value.data.ndim]
        made = [at for at in tensors if trace.values[at].producer is not None]
        yield from _in_rows([self._table(at, is_gradient=False) for at in made])
        reached = [at for at in tensors[::-1] if at in trace.gradients and at not in self._seeded]
        yield from _in_rows([self._table(at, is_gradient=True) for at in reached])

    def _labels(self, value: int) -> tuple[str, str]:
        """A scalar's blanks are on its wire. A tensor's are in a table below."""
        name, data, producer, _ = self._trace.values[value]
        gradient = self._trace.gradients.get(value)
        if data.ndim:
            return with_shape(name, data.shape), ""

        def filled(cell: Array, is_given: bool, digits: int) -> str:
            return number(cell, digits).ljust(len(_BLANK)) if is_given or self._is_key else _BLANK

        above = f"{name} {filled(data, producer is None, self._digits[value])}"
        if gradient is None:
            is_asked = any(value in target.versions for target in self._trace.targets)
            below = "none".ljust(len(_BLANK)) if self._is_key else _BLANK
            return above, f"d{name} {below}" if is_asked else ""
        below = filled(gradient, value in self._seeded, self._gradient_digits[value])
        return above, f"d{name} {below}"

    def _table(self, value: int, is_gradient: bool) -> Canvas:
        name, data, producer, _ = self._trace.values[value]
        cells = np.atleast_2d(self._trace.gradients[value] if is_gradient else data)
        label, ink = ("d" + name, "gradient") if is_gradient else (name, "value")
        if not is_gradient and producer is not None:
            label = cut(statement(self._trace, self._trace.calls[producer]), 40)
            label = label if label.startswith(f"{name} =") else name
        rows, columns = cells.shape
        digits = (self._gradient_digits if is_gradient else self._digits)[value]
        box = max(_BOX, *(len(number(cell, digits)) for cell in cells.flat))
        canvas = Canvas(max(columns * (box + 1) + 1, width_of(label)), 2 * rows + 2)
        canvas.put(0, 0, label, f"{ink}.strong")
        for row in range(rows + 1):
            left, joint, right = "┌┬┐" if not row else "└┴┘" if row == rows else "├┼┤"
            canvas.put(0, 2 * row + 1, left + joint.join(["─" * box] * columns) + right, "faint")
            canvas.put(0, 2 * row + 2, (" " * box).join("│" * (columns + 1)), "faint")
        if self._is_key:
            for (row, column), cell in np.ndenumerate(cells):
                text = number(cell, digits).center(box)
                canvas.put(column * (box + 1) + 1, 2 * row + 2, text, ink)
        return canvas


def _in_rows(tables: Sequence[Canvas]) -> Iterator[Canvas]:
    rows: list[list[Canvas]] = []
    for table in tables:
        if not rows or sum(each.width + 3 for each in rows[-1]) + table.width > _WIDTH:
            rows.append([])
        rows[-1].append(table)
    for row in rows:
        canvas = Canvas(_WIDTH, max(table.height for table in row))
        x = 0
        for table in row:
            canvas.paste(x, 0, table)
            x += table.width + 3
        yield canvas
