import io
import re

import pytest
from PIL import Image, ImageChops
from pypdf import PdfReader

from gradlab.course.format.lesson import parse_lesson, read_lesson
from gradlab.publish.deck.lesson import lesson_deck
from gradlab.publish.key_talk import without_keys
from gradlab.publish.options import Options
from tests.publish.reading import pages_of
from tests.support import ROOT

HEAD = "---\nformat: 1\ntitle: A #title\nsummary: On <x>.\nauthor: Ada\n---\n"
STEP = "```step\nx = 3; y = x * x; loss = 37 * y\n```\n"
NETWORK = """```step --wrt U,V
x = [1, 2]; y = [1, 0]; k = 0.05
U = [[1, -1], [0.5, 1], [2, 0]]; V = [[1, 0.5, -1], [0, 1, 2]]
h = relu(U @ x)
o = V @ h
J = sum((o - y)^2) / 2 + k * (sum(U^2) + sum(V^2))
```
"""
CHOICE = "```ask\nprompt: Which?\nright: this\nchoice: that => no.\nexplain: Because.\n```\n"


def deck_of(text, **options):
    return lesson_deck(parse_lesson(HEAD + text, ROOT / "a.md"), Options(**options))


def slides_of(text, **options):
    """Without the title slide."""
    return pages_of(io.BytesIO(deck_of(text, **options).pdf()))[1:]


def pictures_of(deck):
    return [Image.open(io.BytesIO(each)).convert("RGB") for each in deck.pngs(36)]


def assert_nothing_overflows(deck):
    assert deck.evaluate("query(<squeezed>).len()") == 0
    for slide in pictures_of(deck)[1:]:
        ink = ImageChops.invert(slide)
        left, top, right, _ = ink.getbbox()
        assert 21 <= left < right <= 459
        assert top >= 5
        assert not ink.crop((0, 252, 480, 255)).getbbox()  # Between the body and the footer.


def test_a_deck_is_wide_and_has_a_title_and_bookmarks():
    reader = PdfReader(io.BytesIO(deck_of("## One $x^2$\na\n## Two\n" + CHOICE).pdf()))
    assert {(page.mediabox.width, page.mediabox.height) for page in reader.pages} == {(960, 540)}
    assert reader.metadata.title == "A #title"
    assert [each.title for each in reader.outline] == ["One x²", "Two"]
    assert reader.pages[0].extract_text().split("\n") == ["A #title", "On <x>.", "Ada"]
    assert reader.pages[-1].extract_text().endswith("2 / 2")


def test_a_step_is_built_up_beside_its_program():
    given, done = slides_of(f"## a\n{STEP}```show\nforward loss\n```")
    assert "loss = 37 * y" in given
    assert "333" not in given
    assert "333" in done


@pytest.mark.parametrize("show", ["", "```show\nforward loss, as a graph\n```\n"])
def test_an_answer_is_only_on_the_slide_after_its_question(show):
    asked, answered = slides_of(f"## a\n{STEP}{show}```ask\nabout: dx\nexplain: Because.\n```")
    assert "What will dx be?" in asked
    assert not re.search("222|Because", asked)
    assert "It is 222. Because." in answered


def test_only_the_answer_changes_between_the_two():
    _, asked, answered = pictures_of(deck_of("## a\nText.\n```ask\nabout: 2 + 2\n```\n" + STEP))
    changed = ImageChops.difference(asked, answered).getbbox()
    assert not ImageChops.invert(asked).crop(changed).getbbox()


def test_an_exercise_shows_its_starter_and_no_solution():
    lesson = read_lesson(ROOT / "lessons" / "22-convolution.md")
    text = "".join(pages_of(io.BytesIO(lesson_deck(lesson, Options("14")).pdf())))
    assert "def conv_backward" in text
    assert "dK +=" not in text


def test_a_train_page_shows_its_curves():
    lesson = read_lesson(ROOT / "lessons" / "14-descent.md")
    *_, curves = pages_of(io.BytesIO(lesson_deck(lesson, Options("11")).pdf()))
    assert "diverged at pass" in curves


@pytest.mark.parametrize(
    ("opening", "each", "closing"),
    [
        ("", "This is w{}. ", ""),
        ("", "an endless sentence w{} ", ""),
        ("", "- w{}\n", ""),
        ("| a |\n|-|\n", "| w{} |\n", ""),
        ("```python\n", "w{} = 1\n", "```"),
        ("", "> w{}\n>\n", ""),
        (f"{STEP}```ask\nabout: dx\nexplain: ", "This is w{}. ", "\n```"),
    ],
    ids=["sentences", "words", "list", "table", "code", "quote", "answer"],
)
def test_long_text_goes_on_over_slides_once_and_in_order(opening, each, closing):
    deck = deck_of(f"## a\n{opening}{''.join(map(each.format, range(120)))}{closing}")
    slides = pages_of(io.BytesIO(deck.pdf()))
    assert len(slides) > 2
    assert re.findall(r"w(\d+)", " ".join(slides)) == [*map(str, range(120))]
    assert_nothing_overflows(deck)


@pytest.mark.parametrize(
    ("name", "pages"),
    [("examples/layer-norm.md", "1:2"), ("lessons/27-clinic.md", "1:7")],
)
def test_nothing_of_a_lesson_overflows(name, pages):
    assert_nothing_overflows(lesson_deck(read_lesson(ROOT / name), Options(pages)))


def test_a_page_of_many_short_statements_keeps_them_all():
    code = "x = 3\na = x + 1\nb = a * x\nloss = b * b"
    (slide,) = slides_of(f"## a\n```step\n{code}\n```")
    assert code.replace("\n", "; ") in slide


@pytest.mark.parametrize(
    ("flags", "paper"),
    [([], "#ffffff"), (["--theme", "dark"], "#11151c"), (["--theme=dark", "--present"], "#000000")],
)
def test_a_png_is_one_slide_in_its_theme(run, tmp_path, flags, paper):
    assert run("export", "5", "-o", tmp_path / "a.png", "--range", "1", *flags)[0] == 0
    with Image.open(tmp_path / "a.png") as slide:
        assert slide.size == (1920, 1080)
        assert "#" + bytes(slide.getpixel((0, 0))[:3]).hex() == paper


def test_a_letter_that_no_font_has_is_named(run, tmp_path):
    (tmp_path / "a.md").write_text(HEAD + "é \U0003fffd", encoding="utf-8")
    status, _, errors = run("export", tmp_path / "a.md", "-o", tmp_path / "a.pdf")
    assert status == 0
    assert "The fonts lack \U0003fffd, so" in errors


def test_an_svg_holds_one_page(run, tmp_path):
    status, _, errors = run("export", "5", "-o", tmp_path / "a.svg", "--range", "1:2")
    assert status == 2
    assert "holds one page" in errors


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Look. Press `→` to\ngo on.", "Look."),
        ("Look. Press `o`. It adds.", "Look.\n\n> In `gradlab learn`: Press `o`. It adds."),
        ("What is it? Type it. You may type `e`.", "What is it? Write it. You may write `e`."),
        ("We press on. Type `int` has the type a key has.", None),
        ("```\nPress Enter.\n```", None),
    ],
)
def test_a_slide_does_not_ask_for_keys(text, shown):
    assert without_keys(text, is_question=True) == (shown or text)


def test_figures_follow_the_notation():
    page = f"## a\n{STEP}```show\nrule loss to y\n```"
    assert "dloss" in slides_of(page)[-1]
    assert "dloss" not in slides_of(page, notation="math")[-1]


def test_a_question_shows_the_very_numbers_that_its_answer_follows_from():
    asked, answered = slides_of(f"## a\n{NETWORK}```ask\nabout: dh\n```")
    assert "1.75" in asked
    assert answered.count("14.75") == 2  # In the answer, and in the figure.


def test_a_graph_keeps_the_number_that_its_step_gives():
    *_, given, done = slides_of(f"## a\nText.\n{NETWORK}```show\nforward J, as a graph\n```")
    assert "23.38" not in given
    assert "23.38" in done


def test_a_displayed_formula_stays_with_the_words_that_lead_to_it():
    pairs = (
        f"{'Some words. ' * (12 + at * 17 % 30)}So w{at},\n\n$$x = {100 + at}$$" for at in range(8)
    )
    for slide in slides_of("## a\n" + "\n\n".join(pairs)):
        assert re.findall(r"w(\d)", slide) == re.findall(r"10(\d)", slide)
