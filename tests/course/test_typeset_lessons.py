"""A lesson with formulas and images, through each command that shows it."""

import base64
import gzip
import json
import re

import pytest
from PIL import Image
from pypdf import PdfReader

from gradlab.course.format.lesson import read_lesson
from gradlab.publish.html.store import html_of
from tests.publish.reading import pages_of

HEAD = "---\nformat: 1\ntitle: On $\\nabla L$\n---\n"
LESSON = r"""
## Powers of $\vect x$
$$\newcommand{\vect}[1]{\mathbf{#1}}$$
$$
y
=
x^{{ n }} = \frac{{ y }}{{ -n }} \hat{{y}} + \frac{{a}^{2}}{b}
$$
It costs ${{ x }}-${{ y }}. ![A red bar](<my figures/a.png>)
```step
x = 3; n = 2
y = x ** n
```
```ask
prompt: What is $\frac{\partial y}{\partial \vect x}$?
choice: $x^3$ => that is $\int$.
right: $2 \vect x$
hint: Use $x^n$.
explain: See ![the bar again](../b.jpg)
```
"""


@pytest.fixture
def lesson(tmp_path):
    (tmp_path / "week" / "my figures").mkdir(parents=True)
    for name in ("week/my figures/a.png", "b.jpg"):
        Image.new("RGB", (40, 10), "red").save(tmp_path / name)
    path = tmp_path / "week" / "a.md"
    path.write_text(HEAD + LESSON, encoding="utf-8")
    return path


def test_plain_text_has_unicode_and_descriptions(run, lesson):
    assert run("check", lesson)[:2] == (0, "a.md: ok\n")
    out = run("learn", lesson, "--plain")[1]
    for line in (
        "On ∇L",
        "Powers of x",
        "  y = x² = (9/(−2)) ŷ + a²/b",
        "It costs $3-$9. [Image: A red bar]",
        "Predict: What is ∂y/∂x?",
        "2. 2x",
        "Hint: Use xⁿ.",
    ):
        assert line in out.splitlines()


@pytest.mark.parametrize(
    ("text", "seen"),
    [
        ("$L = {{ z }}^2$, ${{ n }}^2$, ${{ t }}^2$", "L = (−12)², 3², (1.5e-7)²"),
        ("$5 {{ z }}$, $5 {{ n }}$, ${{ n }}{{ z }}$", "5(−12), 5(3), 3(−12)"),
        (
            r"$x \, {{ z }} - {{ z }}$, ${{ t }} x$, ${{ 1/t }}^2$",
            "x (−12) − (−12), (1.5e-7)x, (6.667e6)²",
        ),
        (r"$\def\sq#1{#1^2} \sq{{ z }} + 2 \color{red}{ {{ z }} }$", "(−12)² + 2(−12)"),
        (
            r"$z = {{ z }} x$, $e^{{ z }}$, $|{{ z }}|$, $2 \cdot {{ t }}$",
            "z = −12x, e⁻¹², |−12|, 2 · 1.5e-7",
        ),
        (
            r"$w_{ {{ n }}{{ n }} }^2$, $\text{at } {{ z }}$, $\text{is {{ z }}}$",
            "w₃₃², at −12, is -12",
        ),
        ("$5 or ${{ n }}, {{ z }} and `${{ z }}^2$`", "$5 or $3, -12 and $-12^2$"),
    ],
)
def test_a_quoted_number_keeps_its_value_in_a_formula(run, lesson, text, seen):
    step = "```step\nz = -12; n = 3; t = 1.5e-7; z * n * t\n```"
    lesson.write_text(f"{HEAD}## A\n{text}\n{step}\n", encoding="utf-8")
    assert seen in " ".join(run("learn", lesson, "--plain")[1].split())


def test_progress_is_kept_by_the_heading_as_it_is_written(lesson):
    assert [page.heading for page in read_lesson(lesson).pages] == [r"Powers of $\vect x$"]


def test_the_page_holds_its_mathml_its_images_and_its_font(run, lesson, tmp_path):
    path = tmp_path / "a.html"
    assert run("export", lesson, "-o", path)[::2] == (0, "")
    html = path.read_text(encoding="utf-8")
    packed = re.search(r'type="text/plain">(.*?)<', html)[1]
    data = json.loads(gzip.decompress(base64.b64decode(packed)))
    (page,) = data["pages"]
    lines = html_of(data, page["view"]).splitlines()
    marks = ('id="heading"', 'id="prompt"', ">1. ")
    texts = [next(line for line in lines if mark in line) for mark in marks]
    texts.append(html_of(data, page["view"]).partition('id="prose"')[2].partition("</article>")[0])
    texts += [*page["hints"], page["question"]["wrongs"][0][1]]
    assert all("<math" in text for text in texts)
    assert 'alt="A red bar" src="data:image/png;base64,' in html_of(data, page["view"])
    assert "data:image/jpeg" in html_of(data, page["closed"])
    assert "font-family:Formulas;src" in html
    run("export", "x*x", "x=3", "-o", path)
    assert "font-family:Formulas;src" not in path.read_text(encoding="utf-8")


def test_slides_show_each_image_where_it_is_named(run, lesson, tmp_path):
    path = tmp_path / "a.pdf"
    assert run("export", lesson, "-o", path)[0] == 0
    drawings = [page.get_contents().get_data() for page in PdfReader(path).pages]
    assert [each.count(b" Do") for each in drawings] == [0, 1, 2]
    assert "the bar again" in pages_of(path)[2]
    assert "𝜕" in pages_of(path)[1]


def test_a_handout_takes_its_images_along(run, lesson, tmp_path):
    folder = tmp_path / "out" / "handout"
    assert run("export", lesson, "--student", "-o", folder)[0] == 0
    assert run("check", folder)[:2] == (0, "a.md: ok\n")
    assert [*folder.parent.iterdir()] == [folder]


@pytest.mark.parametrize(
    ("text", "line", "told"),
    [
        ("$$\na\n$$\n\nand $\\foo$", 10, r"\foo is not a known command"),
        ("```ask\nprompt: a\nright: b\nchoice: c => d\nhint:\n  e\n  $x^$\n```", 12, "its source"),
        ("a\n$$\\frac{a}{b}", 7, "No pair of dollars"),
        ("a\n\\alpha", 7, "No pair of dollars"),
        ("a\nthe matrix W_{hh}", 7, "W_{hh} is shown as it is written. No pair of dollars"),
        ("1 + e^{-x}", 6, "No pair of dollars"),
        ("a\n![a](gone.png)", 7, "there is no file"),
        ("![a](https://localhost/a.png)", 6, "nothing is fetched"),
        ("![a](a.md)", 6, "not a whole PNG"),
        ("![a](cut.png)", 6, "not a whole PNG"),
        ("![a](heavy.png)", 6, "over 5 MB"),
        ("![a](vast.png)", 6, "over 25 million pixels"),
        ("$$a$$\n:eqlabel:`eq_a`", 7, ":eqlabel:`eq_a` is shown as it is written"),
        ("See {numref}`a`.", 6, "roles are not run"),
        ('<svg width="1"/>', 6, "Save it as a file"),
        ("![](../b.jpg)", 6, "no description"),
        ("![a](my figures/a.png)", 6, "round a name that has spaces"),
        ('<img src="a.png">', 6, "HTML stays text"),
        ("a\n<!-- TODO:\nmore -->", 7, "students will read this comment"),
        ("a<br>b", 6, "Write Markdown"),
        ('<div class="a">b</div>', 6, "Write Markdown"),
        ("<style>p { color: red }</style>", 6, "Write Markdown"),
        ("{% include a.html %}", 6, "template tags"),
        (r"See \eqref{a}.", 6, "References are not supported"),
    ],
)
def test_check_names_what_cannot_be_shown_and_still_passes(run, lesson, text, line, told):
    folder = lesson.parent
    (folder / "cut.png").write_bytes((folder / "my figures" / "a.png").read_bytes()[:50])
    (folder / "heavy.png").write_bytes(bytes(5_000_001))
    Image.new("1", (5001, 5000)).save(folder / "vast.png")
    lesson.write_text(f"{HEAD}## A\n{text}\n", encoding="utf-8")
    status, out, _ = run("check", lesson, "--json")
    (warning,) = json.loads(out)["lessons"][0]["warnings"]
    assert (status, warning["line"]) == (0, line)
    assert told in warning["message"]
    status, _, errors = run("export", lesson, "-o", folder / "a.html")
    assert status == 0
    assert told in errors


def test_what_only_looks_like_html_gets_no_warning(run, lesson):
    text = r"If a<b and c>d, `<br>`, \<br>, $a<b>c$, <me@example.org> or <https://example.org>."
    lesson.write_text(f"{HEAD}## A\n{text}\n", encoding="utf-8")
    assert run("check", lesson)[:2] == (0, "a.md: ok\n")


def test_check_warns_of_choices_that_differ_only_in_their_style(run, lesson):
    lesson.write_text(HEAD + LESSON.replace("choice: $x^3$", "choice: $2x$"), encoding="utf-8")
    status, out, _ = run("check", lesson)
    assert status == 0
    assert "a.md:18: Warning: Choices 1 and 2 are the same as plain text" in out


def test_a_letter_that_no_font_has_is_named_for_a_gif_too(run, lesson):
    lesson.write_text("---\nformat: 1\ntitle: \U0003fffd é\n---\nText.", "utf-8")
    status, _, errors = run("export", lesson, "-o", lesson.with_name("a.gif"))
    assert status == 0
    assert errors.count("Warning: The fonts lack \U0003fffd, so each is drawn as ?.\n") == 1


def test_a_page_refuses_more_images_than_it_can_hold(run, lesson, tmp_path):
    image = tmp_path / "b.jpg"
    image.write_bytes(image.read_bytes() + bytes(4_500_000))
    lesson.write_text(HEAD + "![a](../b.jpg)\n" * 7, encoding="utf-8")
    status, _, errors = run("export", lesson, "-o", tmp_path / "a.html")
    assert status == 2
    assert "over 30 MB" in errors
    assert not (tmp_path / "a.html").exists()
