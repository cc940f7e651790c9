"""A trace or a lesson as slides: the screens of the UI, less their row of keys."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from gradlab.control.lesson import LessonState
from gradlab.course.format.lesson import Lesson, Page
from gradlab.course.images import SVG, Image, read_image
from gradlab.errors import GradlabError
from gradlab.publish.options import Options
from gradlab.trace.steps import Steps
from gradlab.views.drawing.canvas import Canvas
from gradlab.views.drawing.picture import END
from gradlab.views.state import ViewState
from gradlab.views.stepper import StepperView
from gradlab.views.typeset.markdown import figures_in

# Draws a moment of the animation, from 0 to END.
Slide = Callable[[float], Canvas]

_FRAMES = 20
_SECONDS_A_FRAME = 0.06
_SECONDS_TO_READ = 2.0


def trace_slides(steps: Steps, options: Options) -> Iterator[Slide]:
    view = StepperView(steps)
    width, height = options.size
    chosen = options.chosen(len(steps))

    def draw(step: int, time: float) -> Canvas:
        state = ViewState(step, time, graph=options.graph, presenting=options.presenting)
        state = state if view.is_animated(state, width, height + 1) else replace(state, time=END)
        return view.draw(state, width, height + 1).cropped(0, 0, width, height)

    for done, step in enumerate(chosen):
        options.on_progress(done, len(chosen))
        yield partial(draw, step)


def lesson_slides(lesson: Lesson, options: Options, has_images: bool) -> Iterator[Slide]:
    """A question is one slide and its answer another. An image follows the slide that names it."""
    width, height = options.size
    opened = LessonState.of(lesson, "off", options.presenting).paging(is_live=False)
    opened = opened.on_resize(width, height + 1)
    chosen = options.chosen(len(lesson.pages), "page")

    def draw(state: LessonState, time: float) -> Canvas:
        now = state.showing(time=END if state.shown.graph else time)
        return now.draw().cropped(0, 0, width, height)

    def slides(state: LessonState) -> Iterator[Slide]:
        most = state.page_view().most_scroll
        for scroll in [*range(0, most, height // 2), most]:
            yield partial(draw, state.paging(scroll=scroll))

    def plates(page: Page, *texts: str) -> Iterator[Slide]:
        for figure in figures_in("\n\n".join(texts)) if has_images else ():
            with suppress(GradlabError):  # The slide has its description, and the command says why.
                if (image := read_image(figure, lesson.path.parent)).media_type != SVG:
                    yield _still(page.plain_title, figure.description, image, options)

    for done, index in enumerate(chosen):
        options.on_progress(done, len(chosen))
        state = opened.turned_to(index)
        worked = state.page.worked
        yield from slides(state)
        yield from plates(worked.page, worked.text)
        if state.page.is_open and (question := worked.question):
            yield from plates(worked.page, question.prompt, *(text for text, _ in question.options))
            yield from slides(state.revealed())
            yield from plates(worked.page, question.explanation)


def _still(heading: str, caption: str, image: Image, options: Options) -> Slide:
    from gradlab.publish.pictures.plates import Plate  # It loads Pillow.

    return lambda time: Plate(options.size, heading, caption, image.content)


def frames_of(slides: Iterator[Slide]) -> Iterator[tuple[Canvas, float]]:
    """Each picture that differs from the last, with how many seconds it stays."""
    for slide in slides:
        shown = slide(0)
        seconds = 0.3
        for frame in range(1, _FRAMES + 1):
            canvas = slide(frame / _FRAMES)
            if any(canvas.row_key(y) != shown.row_key(y) for y in range(canvas.height)):
                yield shown, seconds
                shown = canvas
                seconds = 0
            seconds += _SECONDS_A_FRAME
        yield shown, seconds + _SECONDS_TO_READ
