import io

import pytest
from PIL import Image
from pypdf import PdfReader

from gradlab.errors import GradlabError
from gradlab.publish.typeset.document import Document
from gradlab.publish.typeset.source import paragraph, string

UNASSIGNED = "\U0003fffd"


def text_of(document):
    return PdfReader(io.BytesIO(document.pdf())).pages[0].extract_text()


def drawing(text):
    start = '<svg xmlns="http://www.w3.org/2000/svg" width="90" height="30">'
    return f'{start}<text y="20" font-family="New Computer Modern">{text}</text></svg>'.encode()


@pytest.mark.parametrize(
    "text", ["#panic() $x$ @a <b>", 'a // b /* "c" \\', "*a* _b_ `c` ] } -- ~", "= \\u{41} \\n"]
)
def test_text_is_never_markup(text):
    assert text_of(Document(f"#{string(text)}")) == text


def test_controls_are_spelt_out():
    assert text_of(Document("#" + string("a\x1b\ud800"))) == r"a\x1b\ud800"


def test_the_same_source_gives_the_same_bytes_and_no_date():
    first, second = (Document('#image("a.svg")', {"a.svg": drawing("x")}).pdf() for _ in "12")
    assert first == second
    assert PdfReader(io.BytesIO(first)).metadata.creation_date is None


def test_each_page_is_a_picture():
    document = Document("#set page(width: 2in, height: 1in)\na #pagebreak() b")
    assert [Image.open(io.BytesIO(each)).size for each in document.pngs(50)] == [(100, 50)] * 2
    assert [each[:4] for each in Document("a").svgs()] == [b"<svg"]


def test_a_file_of_the_machine_is_not_read(tmp_path, monkeypatch):
    (tmp_path / "notes.txt").write_text("mine")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(GradlabError, match="cannot be typeset: file not found"):
        Document('#read("notes.txt")').pdf()


def test_a_letter_that_no_font_has_is_named_and_drawn_as_a_question_mark():
    document = Document("#" + string(f"é∂ж{UNASSIGNED}"))
    assert document.lacking == {UNASSIGNED}
    assert text_of(document).endswith("ж?")
    assert Document("", {"a.svg": drawing(UNASSIGNED)}).lacking == {UNASSIGNED}


@pytest.mark.parametrize(("text", "is_right"), [("1. שלום x", True), ("x שלום", False)])
def test_a_paragraph_starts_on_the_side_of_its_first_letter(text, is_right):
    (page,) = Document(f"#set page(fill: none)\n#{paragraph(text)}").pngs(20)
    picture = Image.open(io.BytesIO(page))
    assert (picture.getbbox()[0] > picture.width / 2) == is_right


def test_the_finished_pages_can_be_asked_about():
    assert Document("= a\n= b").evaluate("query(heading).len()") == 2
