"""The HTML player in headless Chromium, and in a real Jupyter kernel."""

import shutil
import subprocess
import sys

import pytest

from gradlab.cli.main import main
from gradlab.course.answers import UnreadableError, read_numbers
from gradlab.course.catalogue import find_lesson
from gradlab.course.pages import work_out
from tests.support import EXAMPLE_WORDS

pytestmark = pytest.mark.slow

HOSTILE = """---
format: 1
title: </title><script>alert(1)</script>
---
## <img src=x onerror=alert(1)>
<script>alert(1)</script> ![a](http://localhost:9/a.png) [b](javascript:alert(1))
```step python
gl.grad(lambda x: x * gl.tensor(2, name="</svg><b>"))(3.0)  # </pre><i>
```
```ask
prompt: <b>Which</b>?
choice: <i>one</i> => <u>no</u>
right: two
```
"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the `slow` extra")
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Debian's chromium on the PATH")
    with playwright.sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield driver.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens an export. Afterwards, no page may have logged an error or asked for anything else."""
    context, problems = browser.new_context(has_touch=True, offline=True), []

    def visit(*words, at="", html=None):
        path = tmp_path / "page.html"
        if html:
            path.write_text(html, encoding="utf-8")
        else:
            assert main(["export", *map(str, words), "-o", str(path)]) == 0
        page = context.new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda problem: problems.append(problem))
        page.on(
            "request", lambda r: r.url.startswith((path.as_uri(), "data:")) or problems.append(r)
        )
        page.goto(path.as_uri() + at)
        if not html:
            page.wait_for_selector("#title:not(:empty), #heading:not(:empty)")
        return page

    yield visit
    context.close()
    assert problems == []


def test_a_trace_steps_by_link_keys_slider_touch_and_play(visit):
    page = visit(*EXAMPLE_WORDS, at="#step=15")
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#sentence").startswith("Both rows of z used b")
    moving = page.inner_html("#stage")
    page.wait_for_selector("text=db[1] = 4 + 10 = 14")
    assert page.inner_html("#stage") != moving
    assert page.url.endswith("#step=16")
    assert "[10 14 18]" in page.inner_text("#gradients")
    assert "loss356" in page.text_content("#graph")
    page.fill("#scrub", "2")
    page.tap("#on")
    for kind, x in (("pointerdown", 200), ("pointerup", 50)):
        page.dispatch_event("#scene", kind, {"clientX": x, "pointerType": "touch"})
    assert page.inner_text("#link") == "5 / 20"
    page.click("#play")
    page.wait_for_selector("text=7 / 20")
    page.set_viewport_size({"width": 360, "height": 700})
    for _ in range(20):
        page.keyboard.press("ArrowRight")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize("name", ["filter", "broadcasting", "matmul", "softmax"])
def test_a_lessons_questions_check_themselves_as_they_do_in_the_terminal(visit, name):
    page = visit(name)
    for number, each in enumerate(find_lesson(name).pages):
        if number:
            page.click("#page-on")
        assert page.inner_text("#heading") == each.heading
        if not (question := work_out(each).question):
            continue
        assert page.is_hidden("#controls")
        for answer in [*(wrong.answer for wrong in question.wrongs), question.right]:
            typed = question.write(answer)
            if question.kind == "choice":
                page.click(f"#choices button >> nth={answer[0]}")
            else:
                page.fill("#answer", typed)
                page.keyboard.press("Enter")
            verdict, reply = question.judge(typed), page.inner_text("#reply")
            assert reply.startswith("✓ Right" if verdict.is_right else "Not quite")
            assert verdict.is_right or verdict.wrong.feedback.replace("`", "")[:30] in reply


def test_the_page_reads_answers_as_the_terminal_does(visit):
    page = visit("x*x", "x=3")
    texts = [
        "0,5",
        "1/2",
        "[1, 2]",
        "1,2",
        "− 3",
        "1,500",
        "0,5; 1,5",
        "none",
        "x",
        "1/0",
        "½",
        "1½",
        "d = .5.",
        "",
    ]
    for text, count in [(text, count) for text in texts for count in (1, 2)]:
        try:
            meant = read_numbers(text, [count])
        except UnreadableError as error:
            meant = str(error)
        read = "([t, n]) => { try { return readNumbers(t, [n]) } catch (e) { return e.message } }"
        assert page.evaluate(read, [text, count]) == (
            list(meant) if isinstance(meant, tuple) else meant
        )


def test_names_source_and_lesson_text_stay_text(visit, tmp_path):
    (tmp_path / "a.md").write_text(HOSTILE)
    page = visit(tmp_path / "a.md")
    page.click("#choices button >> nth=0")
    assert page.locator("main :is(script, img, b, i, u, [href^=java])").count() == 0
    text = page.text_content("body")
    assert all(each in text for each in ("<img src=x", "</svg><b>", "</pre><i>", "<u>no</u>"))


def test_show_in_a_real_jupyter_kernel_gives_a_player_that_steps(visit, tmp_path):
    pytest.importorskip("nbclient", reason="needs the `slow` extra")
    import nbformat

    code = (
        "import gradlab as gl\ndef f(x):\n    h = x * x\n    return h + x\ngl.show(gl.record(f, "
        "3.0))"
    )
    path = tmp_path / "a.ipynb"
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]), path)
    # In a process of its own, since the client leaves an event loop open behind it.
    execute = [sys.executable, "-c", "from nbclient.cli import main; main()", "--inplace", path]
    subprocess.run(execute, check=True, capture_output=True)
    (output,) = nbformat.read(path, 4).cells[0].outputs
    player = visit(html="<meta charset=utf-8>" + output.data["text/html"]).frame_locator("iframe")
    player.locator("text=Forward: h = x * x").wait_for()
    player.locator("#on").click()
    assert player.locator("#source mark").inner_text() == "h + x"
