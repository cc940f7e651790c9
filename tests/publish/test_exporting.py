import re
from xml.etree import ElementTree

import numpy as np
import pytest
from gradlab.publish.pictures.raster import Painter
from PIL import Image, ImageChops

import gradlab as gl
from gradlab.course.catalogue import course
from gradlab.publish import exporting
from gradlab.publish.pictures.fonts import font_for
from gradlab.publish.pictures.terminal_shapes import inks
from gradlab.views.state import ViewState
from gradlab.views.stepper import StepperView
from tests.publish.reading import pages_of
from tests.support import EXAMPLE_WORDS, FAN_OUT_FILE, example_steps, write_script


@pytest.fixture
def export(run, tmp_path):
    def export(name, *words):
        assert run("export", *(words or EXAMPLE_WORDS), "-o", tmp_path / name)[0] == 0
        return tmp_path / name

    return export


def test_the_example_as_a_page_is_small_and_names_no_address(export):
    page = export("a.html").read_text(encoding="utf-8")
    assert len(page.encode()) < 500_000
    assert not re.search(r"https?:", page)


def test_a_gif_moves_and_ends_on_the_screen_that_the_stepper_shows(export):
    with Image.open(export("a.gif", *EXAMPLE_WORDS, "--range", "16")) as gif:
        assert gif.n_frames > 6
        gif.seek(gif.n_frames - 1)
        last = gif.convert("RGB")
    screen = StepperView(example_steps()).draw(ViewState(15), 80, 25)
    painted = Painter(inks("dark"), 11).paint(screen).crop((0, 0, *last.size))
    gaps = np.asarray(ImageChops.difference(last, painted))[:-11]
    assert gaps.max() < 40


def test_a_pdf_has_one_step_a_page_as_real_text(export):
    first, second = pages_of(export("a.pdf", *EXAMPLE_WORDS, "--range", "15:16"))
    assert "Back through" in first
    assert "db[1] = 4 + 10 = 14" in second


def test_a_lessons_slides_ask_and_then_answer_and_leave_progress_alone(export, home):
    asked, answered = pages_of(export("a.pdf", FAN_OUT_FILE, "--range", "3"))
    assert "What will dx be" in asked
    assert "It is 7" not in asked
    assert "It is 7" in answered
    assert not home.exists()


def test_users_text_stays_text_in_svg_and_dot(export, tmp_path):
    script = write_script(
        tmp_path, "gl.grad(lambda 权: 权 * gl.tensor(2, name='<b>&\"\\\\N'))(3.0)"
    )
    root = ElementTree.parse(export("a.svg", script, "--graph")).getroot()
    words = [each.text for each in root.iter("{http://www.w3.org/2000/svg}text")]
    assert {'<b>&"\\N', "权"} <= set(words)
    assert 'label="<b>&amp;\\"\\\\N = 2"' in export("a.dot", script).read_text(encoding="utf-8")


def test_every_sign_in_the_example_and_the_course_has_a_glyph():
    steps = example_steps()
    text = "".join(
        line
        for at in range(len(steps))
        for line in StepperView(steps).draw(ViewState(at), 120, 36).lines()
    )
    text += "".join(line for lesson in course() for line in lesson.lines) + "▲▼▸▾∞≠○"
    assert [sign for sign in set(text) if font_for(sign, True)[1] != sign] == []


def test_a_failed_export_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupted(*_):
        yield from ()
        raise KeyboardInterrupt

    path = tmp_path / "a.gif"
    path.write_text("old")
    monkeypatch.setattr(exporting, "frames_of", interrupted)
    with pytest.raises(KeyboardInterrupt):
        gl.export(gl.record(gl.exp, 1.0), path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["-o", "a.jpg"], "end in .html"),
        (["-o", "a.png", "--range", "2:5"], "holds one step"),
        (["-o", "a.html", "--range", "30:40"], "steps 1 to 20"),
        (["-o", "a.gif", "--size", "1920x1080"], "in characters"),
        (["-o", "out", "--student"], "takes a lesson"),
    ],
)
def test_bad_options_are_refused(run, tmp_path, monkeypatch, words, told):
    monkeypatch.chdir(tmp_path)
    status, _, err = run("export", *EXAMPLE_WORDS, *words)
    assert status == 2
    assert told in err
    assert list(tmp_path.iterdir()) == []


def test_too_many_steps_are_refused_and_a_range_picks_some(tmp_path):
    trace = gl.record(lambda x: sum(x * k for k in range(400)), 1.0)
    with pytest.raises(gl.GradlabError, match="at most 2,000"):
        gl.export(trace, tmp_path / "a.html")
    gl.export(trace, tmp_path / "a.png", range=900, size="60x16", theme="dark")
    with Image.open(tmp_path / "a.png") as picture:
        assert picture.size == (62 * 20, 17 * 40)


def test_slides_have_true_digits_and_exact_zeros(export):
    words = ["s = 1/(1+exp(-(w*x+b))); (s-y)**2", "w=2", "x=3", "b=1", "y=1", "--wrt", "b"]
    # db is -2 s (1-s)², where s is the sigmoid of 7.
    assert "-1.659e-6" in pages_of(export("a.pdf", *words))[-1]
    slides = " ".join(pages_of(export("b.pdf", "sum(softmax(z))", "z=[1,2,3]")))
    assert "dz[0] is 0" in slides
    assert not re.search(r"\de-\d", slides)


@pytest.mark.parametrize("name", ["a.svg", "a.dot"])
def test_a_graph_in_float32_says_so(export, name):
    texts = [export(name, "exp(x)", x, "--graph").read_text("utf-8") for x in ("x=100", "x=1")]
    assert ["float32" in text for text in texts] == [True, False]
