"""Each scene's figure is measured: it is whole, nothing touches, and its numbers are true."""

import itertools

import numpy as np
import pytest

from gradlab.course.catalogue import course
from gradlab.course.pages import work_out
from gradlab.trace.steps import Steps
from gradlab.views.figures.animation import extent_of
from gradlab.views.figures.lettering import spelt
from gradlab.views.figures.shapes import Box, Line, Text, Tiles
from gradlab.views.figures.slide import StepSlides
from gradlab.views.figures.steps import StepFigures
from gradlab.views.state import ViewState
from gradlab.views.stepper import StepperView
from tests.analysis.test_images import COLOUR
from tests.support import example_steps, find_step, script_trace, steps_of
from tests.views.test_true_sentences import PROGRAMS, SHAPES, TRAINING

SLIDE = (56, 31.5)
TIMES = (0, 0.21, 0.48, 0.77, 1)


def figures_of(steps):
    return StepFigures(StepperView(steps))


def texts(figure):
    return [each for each in figure.shapes if isinstance(each, Text) and spelt(each.runs).strip()]


def read(figure):
    return " ".join(spelt(each.runs) for each in texts(figure))


def area(shape):
    if isinstance(shape, Text):
        return extent_of(shape)
    if isinstance(shape, Line):
        xs, ys = zip(*shape.points, strict=True)
        return min(xs), min(ys), max(xs), max(ys)
    return shape.x, shape.y, shape.x + shape.width, shape.y + shape.height


def meet(a, b):
    return min(a[2], b[2]) - max(a[0], b[0]) > 0.02 and min(a[3], b[3]) - max(a[1], b[1]) > 0.02


def check(figure, is_settled=True):
    for shape in figure.shapes if is_settled else ():
        left, top, right, bottom = area(shape)
        assert min(left, top) > -0.25, shape
        assert right < figure.width + 0.25, shape
        assert bottom < figure.height + 0.25, shape
    solid = texts(figure) + [x for x in figure.shapes if is_settled and isinstance(x, Tiles)]
    for one, other in itertools.combinations([(area(x), x) for x in solid], 2):
        assert not meet(one[0], other[0]), (one[1], other[1])
    struck = {each.y for each in texts(figure)}
    for line in (x for x in figure.shapes if is_settled and isinstance(x, Line)):
        for a, b in itertools.pairwise(line.points):
            leg = area(Line((a, b)))
            leg = (leg[0] - 0.03, leg[1] - 0.03, leg[2] + 0.03, leg[3] + 0.03)
            if not (line.ink == "quiet" and a[1] in struck):
                assert not [x for x in texts(figure) if meet(leg, area(x))], line


def check_every_step(steps, rooms=((46, 20), (25, 24))):
    figures = figures_of(steps)
    for step, room in itertools.product(range(len(steps)), rooms):
        scene = figures.worked(ViewState(step), *room)
        for time in TIMES if scene.flights else (0, 1):
            check(scene.frame(time), is_settled=time == 1)


def drawn_inputs(text, scale=1, size=1):
    rng = np.random.default_rng(0)
    shapes = {name: tuple(size * n for n in shape) for name, shape in SHAPES.items()}
    return {
        name: scale * rng.normal(size=shape)
        for name, shape in shapes.items()
        if name in text.replace("sum", "").replace("split", "")
    }


@pytest.mark.parametrize("text", PROGRAMS)
def test_nothing_is_cropped_or_printed_over(text):
    check_every_step(steps_of(text, **drawn_inputs(text)))


@pytest.mark.parametrize("text", ["A * v + c", "A @ B", "sum(T * v, 1)", "max(A, 0)", "v * v"])
@pytest.mark.parametrize(("scale", "size"), [(1e-7, 1), (1e9, 1), (1, 9), (np.nan, 9)])
def test_nor_with_wide_numbers_or_large_tensors(text, scale, size):
    inputs = drawn_inputs(text, scale, size)
    inputs |= {"c": inputs["c"][:, :1]} if "c" in inputs else {}
    check_every_step(steps_of(text, **inputs))


def test_nor_with_awkward_names_updates_or_failures(tmp_path):
    check_every_step(steps_of("重み * WWWWWWWWWWWW + 重み", 重み=[1, 2], WWWWWWWWWWWW=3))
    check_every_step(Steps(script_trace(tmp_path, TRAINING.format(rate=0.1))))
    check_every_step(Steps(script_trace(tmp_path, "gl.grad(lambda x: x @ x)(np.ones((2, 3)))")))


@pytest.mark.slow
@pytest.mark.parametrize("lesson", course(), ids=lambda lesson: lesson.path.stem)
def test_nor_on_any_page_of_the_course(lesson):
    for page in map(work_out, lesson.pages):
        if page.moment and page.moment.step >= 0:
            state = ViewState(page.moment.step, cursor=page.moment.cursor)
            check(figures_of(page.program.steps).told(state, 40, 20))


@pytest.mark.parametrize("size", [SLIDE, (28, 16), (78, 29), (40, 50)])
@pytest.mark.parametrize("as_graph", [False, True])
def test_a_slide_has_its_size_and_holds_all_that_is_on_it(size, as_graph):
    for steps in (example_steps(), steps_of("h = x*w; z = h + b; z*h", x=3, w=2, b=1)):
        slides = StepSlides(figures_of(steps), *size, is_bare=False)
        for step in range(len(steps)):
            slide = slides.slide(ViewState(step, graph=as_graph)).frame()
            assert (slide.width, slide.height) == pytest.approx(size)
            check(slide)


def test_the_rows_of_a_broadcast_land_one_by_one_on_their_total():
    steps = example_steps()
    picture = figures_of(steps).picture(ViewState(find_step(steps, "unbroadcast", "b")), 46, 20)
    totals = []
    for time in np.linspace(0, 1, 60):
        numbers = [x for x in texts(picture.frame(time)) if spelt(x.runs).isdigit()]
        lowest = max(each.y for each in texts(picture.frame()) if spelt(each.runs) == "14")
        totals.append(" ".join(spelt(x.runs) for x in numbers if x.y == pytest.approx(lowest)))
    assert [total for total, _ in itertools.groupby(filter(None, totals))] == ["2 4 6", "10 14 18"]
    assert {read(flight.cargo) for flight in picture.flights} == {"2", "4", "6", "8", "10", "12"}


def test_a_veiled_step_shows_what_goes_in_and_keeps_the_places_of_the_rest():
    steps = example_steps()
    step = find_step(steps, "accumulate", "h")
    veiled, shown = (
        figures_of(steps).told(ViewState(step, veiled=veiled), 46, 22) for veiled in (True, False)
    )
    assert "17" in read(shown)
    assert "17" not in read(veiled) + veiled.description
    assert "9 10 11" in read(veiled)
    assert {x for x in texts(veiled) if spelt(x.runs) != "·"} < set(shown.shapes)


def test_a_large_tensor_is_drawn_whole_with_its_signs_and_its_spoilt_cells():
    x = np.ones((30, 40))
    x[:, 20:] = -1
    x[29, 39] = np.nan
    figure = figures_of(steps_of("exp(x)", x=x)).picture(ViewState(0), 46, 20).frame()
    inks = np.array(next(each for each in figure.shapes if isinstance(each, Tiles)).inks)
    assert inks.shape == x.shape
    assert (inks[0, 0], inks[0, 39], inks[29, 39]) == ("value/100", "quiet/100", "alarm")
    assert "1 not finite" in read(figure)


def test_a_photograph_keeps_its_colours_and_the_cursor_frames_its_pixel():
    state = ViewState(0, cursor=(7, 3, 5, 0))
    figure = figures_of(steps_of("x * 1", x=COLOUR)).picture(state, 46, 20).frame()
    frame = next(x for x in figure.shapes if isinstance(x, Box) and x.edge == "text")
    image = next(x for x in figure.shapes if isinstance(x, Tiles) and meet(area(x), area(frame)))
    colours = [[[int(digit, 16) / 15 for digit in ink[1:]] for ink in row] for row in image.inks]
    assert np.array(colours) == pytest.approx(COLOUR[7], abs=0.05)
    side = image.width / COLOUR.shape[2]
    middle = (frame.y + frame.height / 2 - image.y, frame.x + frame.width / 2 - image.x)
    assert middle == pytest.approx((3.5 * side, 5.5 * side))
