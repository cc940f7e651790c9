"""The numbers around the cursor, and images."""

import io
import re
import weakref

import numpy as np
import pytest
from PIL import Image

import gradlab as gl
from gradlab.analysis.images import images_in
from gradlab.publish.pictures.rendering import Drawing, document_of, write_gif
from gradlab.publish.pictures.terminal_shapes import inks
from gradlab.publish.pictures.terminal_svg import size_of, svg_document
from gradlab.trace.steps import Steps
from gradlab.views.drawing import heat_map, pixels
from gradlab.views.drawing.cells import moved
from gradlab.views.drawing.theme import theme
from gradlab.views.scenes import scene_for
from gradlab.views.stage import Stage
from gradlab.views.state import ViewState
from gradlab.views.stepper import StepperView
from tests.analysis.test_images import COLOUR, DIGITS, noise
from tests.control.driving import stepping
from tests.support import find_step, steps_of

CONVOLUTION = "c = conv2d(x, k); h = relu(c + b); p = max_pool(h, 2); sum(p * p)"


def counting(*shape):
    return np.arange(np.prod(shape)).reshape(shape) % 997 * 1.0


def frame(steps, index=0, cursor=None, size=(76, 12)):
    return Stage(scene_for(steps, index, cursor), *size).frame(1)


def text(canvas):
    return " ".join(" ".join(canvas.lines()).split())


def in_role(canvas, wanted):
    """The text and the place of each run in a role."""
    for y in range(canvas.height):
        cells, roles = canvas.row_key(y)
        row = "".join(c if role == wanted else " " for c, role in zip(cells, roles, strict=True))
        yield from ((found[0], found.start(), y) for found in re.finditer(r"\S+", row))


@pytest.mark.parametrize("size", [(76, 12), (68, 31)])
@pytest.mark.parametrize(
    ("shape", "cursor"),
    [
        ((5000,), (2500,)),
        ((50, 100), (20, 30)),
        ((50, 100), (49, 99)),
        ((4, 30, 40), (2, 0, 7)),
        ((2, 4, 30, 30), (1, 3, 12, 17)),
    ],
)
def test_each_number_around_the_cursor_is_that_of_the_cell_it_leads_to(shape, cursor, size):
    a = counting(*shape)
    canvas = frame(steps_of("a + b", a=a, b=np.zeros(shape)), 0, cursor, size)
    shown = {
        click.target: float(word)
        for role in ("value", "value.lit")
        for word, x, y in in_role(canvas, role)
        if (click := canvas.click_at(x, y))
    }
    assert cursor in shown
    assert len(shown) >= (3 if len(shape) == 1 else 6)
    assert shown == {cell: a[cell] for cell in shown}
    assert np.abs(np.subtract([*shown], cursor)).max() <= 4
    indices = [word for word, _, _ in in_role(canvas, "strong")]
    assert {str(at) for at in cursor[-2:]} <= {*indices}
    assert {"[", "]"} <= {*indices}


def test_a_number_that_is_not_finite_stands_out_beside_the_cursor():
    x = counting(50, 50)
    x[20, 21] = np.nan
    x[21, 20] = np.inf
    canvas = frame(steps_of("x * 1", x=x), 0, (20, 20))
    assert {word for word, _, _ in in_role(canvas, "alarm")} == {"NaN", "inf"}
    assert "2 not finite" in text(canvas)


def test_the_picture_keeps_still_as_the_cursor_meets_longer_numbers():
    x = np.zeros((60, 60))
    x[:, 4] = -1.2345e-7
    steps = steps_of("-x", x=x)
    assert len({Stage(scene_for(steps, 0, (0, at)), 76, 12).picture.width for at in range(6)}) == 1


def test_rows_of_pixels_are_drawn_as_images_and_say_so():
    steps = steps_of("x @ W", x=DIGITS.reshape(-1, 64), W=noise(64, 64))
    shown = text(frame(steps, 0, (13, 0), (100, 30)))
    assert shown.count("as 8×8 images") == 1
    assert "13" in shown.partition("as 8×8")[0].split()


def test_weights_with_the_shape_of_the_images_are_not_drawn_as_images():
    steps = steps_of("x @ W", x=np.resize(DIGITS, (64, 64)), W=noise(64, 64))
    assert text(frame(steps)).count("8×8") == 1
    assert "8×8" not in text(frame(steps, find_step(steps, "rule", "W")))
    assert text(frame(steps, find_step(steps, "rule", "x"))).count("8×8") == 1


def test_a_small_image_still_shows_every_number():
    shown = text(frame(steps_of("conv2d(x, k)", x=counting(1, 3, 3, 1), k=np.ones((2, 2, 1, 1)))))
    assert "0 1 2" in shown
    assert "6 7 8" in shown
    assert "×3" not in shown.partition("y[")[0]


def png_of(canvas, colours):
    drawing = Drawing(svg_document(canvas, inks(colours)), *size_of(canvas))
    return document_of([drawing]).pngs(96)[0]


def sampled(image):
    """One pixel of the picture for each on the canvas."""
    return np.array(image.convert("RGB")).astype(int)[5::10, 5::10]


def painted(canvas, colours):
    return sampled(Image.open(io.BytesIO(png_of(canvas, colours))))


def holds(picture, image, tolerance):
    windows = np.lib.stride_tricks.sliding_window_view(picture, image.shape)
    wrong = (abs(windows - image) > tolerance).any(axis=-1).sum(axis=(-1, -2))
    return wrong.min() <= 2  # The cursor covers two.


@pytest.mark.parametrize("colours", ["dark", "light"])
def test_a_colour_image_keeps_its_colours_and_its_shape_in_a_png_and_a_gif(colours):
    canvas = frame(steps_of("x * 1", x=COLOUR), 0, (7, 3, 3, 0), (76, 16))
    assert holds(painted(canvas, colours), COLOUR[7] * 255, 9)
    file = io.BytesIO()
    after = frame(steps_of("-x", x=1), size=(76, 16))
    write_gif(file, [(png_of(each, colours), 1) for each in (canvas, after)])
    gif = Image.open(file)
    assert holds(sampled(gif), COLOUR[7] * 255, 24)
    gif.seek(1)
    paper = painted(canvas, colours)[0, 0]
    assert np.array(gif.convert("RGB"))[0, 0] == pytest.approx(paper, abs=8)


def test_an_svg_has_a_colour_for_each_shade_and_no_signs():
    svg = svg_document(frame(steps_of("x * 1", x=COLOUR), size=(76, 16)), inks("dark"))
    shades = set(re.findall(r'class="(p-\w+)"', svg))
    assert len(shades) > 10
    assert all(f".{shade}{{color:#" in svg for shade in shades)
    assert not {*svg} & {*"░▒▓█"}


def test_a_gradient_keeps_its_signs_with_colour_and_without():
    signs = np.ones(COLOUR.shape)
    signs[:, :, 8:] = -1
    steps = steps_of("x * s", wrt="x", x=COLOUR, s=signs)
    canvas = frame(steps, len(steps) - 1, (0, 0, 0, 0), (120, 20))
    y = next(y for y, line in enumerate(canvas.lines()) if "▲" * 8 + "▼" * 8 in line)
    halves = [each for each in canvas.segments(y, theme("dark")) if each.text == "▀" * 8]
    assert halves[0].style.color == theme("dark")["gradient"].color
    assert halves[1].style.color == theme("dark")["text"].color
    assert "▼" * 8 in [each.text for each in canvas.segments(y, theme("dark"), in_colour=False)]


def test_shrinking_loses_neither_a_nan_nor_a_gradient_whose_signs_cancel():
    board = np.indices((8, 8)).sum(axis=0) % 2 * 2.0 - 1
    assert (abs(pixels.resized_with_signs(board, 4, 4)) == 1).all()
    x = COLOUR.repeat(4, 1).repeat(4, 2)
    x[0, 33, 41, 1] = np.nan
    canvas = frame(steps_of("x * 1", x=x), 0, (0, 0, 0, 0))
    assert "shrunk" in text(canvas)
    assert [word for word, _, _ in in_role(canvas, "alarm.lit")] == ["N", "N"]


def test_the_cursor_moves_within_a_flattened_image_and_on_to_the_next():
    steps = steps_of("x * 1", x=DIGITS.reshape(-1, 64))
    layout = images_in(steps.trace)[0]
    assert moved((2, 10), (20, 64), layout, rows=1) == (2, 18)
    assert moved((2, 10), (20, 64), layout, slices=1) == (3, 10)
    canvas = frame(steps, 0, (2, 10))
    _, x, y = max(in_role(canvas, "text.lit"), key=lambda run: run[1])
    assert canvas.click_at(x + 3, y).target == (2, 5)


@pytest.mark.parametrize("size", [(80, 24), (120, 36), (30, 10)])
@pytest.mark.parametrize("shape", [(4, 32, 32, 3), (1, 7, 90, 1), (2, 60, 5, 2)])
def test_each_step_of_a_convolution_draws_whole(shape, size):
    steps = steps_of(CONVOLUTION, x=noise(*shape), k=noise(3, 3, shape[3], 16), b=noise(16))
    view = StepperView(steps)
    for index in range(len(steps)):
        scene = view.scene(ViewState(index))
        last = tuple(length - 1 for length in scene.subject.shape)
        shown = text(view.draw(ViewState(index, cursor=last), *size))
        if size[0] >= 80 and scene.subject.size > 2000:
            assert "●" in shown.partition("╭─")[2]
            assert "×".join(map(str, scene.subject.shape[1:3])) in shown


def test_a_jump_finds_its_work_done_and_shows_what_it_would_have(monkeypatch):
    cells = np.random.default_rng(0).normal(size=(400, 300))
    steps = Steps(gl.record(lambda x, b: gl.sum(gl.tanh(x + b) + x), cells, cells[0])._data)
    prepared, unprepared = stepping(steps), stepping(steps)
    for chore in prepared.front.preparations():
        chore()
    with monkeypatch.context() as patch:
        patch.setattr(heat_map, "_without_copies", None)
        assert all(
            heat_map.summary(value.data) for value in steps.trace.values if value.data.ndim > 1
        )
    for key in "Gbf":
        drawn = prepared.front.view.draw.cache_info().misses
        prepared.press(key)
        unprepared.press(key)
        assert prepared.shown == unprepared.shown
        assert prepared.front.view.draw.cache_info().misses == drawn
    for step in range(len(steps)):
        found = prepared.front.at(step, animate=False).draw()
        assert text(found) == text(unprepared.front.at(step, animate=False).draw())
    assert prepared.front.view.draw.cache_info().misses == drawn


def test_a_summary_is_not_kept_for_whatever_takes_an_arrays_place():
    for value in range(5):
        cells = np.full(100, float(value))
        is_alive = weakref.ref(cells)
        assert heat_map.summary(cells[:50]).high == value
        del cells
        assert is_alive() is None
