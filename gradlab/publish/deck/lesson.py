"""The slides of a lesson's pages, as one document."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from gradlab.course.format.lesson import Lesson, Page
from gradlab.course.pages import work_out
from gradlab.errors import InvalidValueError
from gradlab.publish.deck.contents import PageReader
from gradlab.publish.deck.layout import Slide, slides_of
from gradlab.publish.deck.ruler import BODY, Ruler
from gradlab.publish.options import Options
from gradlab.publish.pictures.rendering import write_gif
from gradlab.publish.typeset.document import Document
from gradlab.publish.typeset.markdown import Markdown, typeset_title
from gradlab.publish.typeset.source import is_right_to_left, paragraph, string
from gradlab.views.drawing.theme import Palette
from gradlab.views.figures.svg import palette_of

_INKS = ("paper", "text", "quiet", "faint", "value", "gradient")
_TALLEST_IMAGE = "12em"
_PIXELS_AN_INCH = 144  # Which makes 1920 by 1080.
_PIXELS_AN_INCH_OF_A_GIF = 84
_SECONDS_A_SLIDE = 5


def write_deck(lesson: Lesson, file: BinaryIO, suffix: str, options: Options) -> set[str]:
    """As .pdf or .gif, or one slide as .png or .svg. It returns the letters that no font has."""
    if suffix in (".pdf", ".gif"):
        deck = lesson_deck(lesson, options)
        if suffix == ".pdf":
            file.write(deck.pdf())
        else:
            write_gif(
                file, ((png, _SECONDS_A_SLIDE) for png in deck.pngs(_PIXELS_AN_INCH_OF_A_GIF))
            )
        return deck.lacking
    options = options._replace(range_text=options.range_text or str(len(lesson.pages)))
    if len(options.chosen(len(lesson.pages), "page")) > 1:
        raise InvalidValueError(f"A {suffix} file holds one page. Name it, as in --range 7.")
    deck = lesson_deck(lesson, options, is_one_slide=True)
    file.write((deck.pngs(_PIXELS_AN_INCH) if suffix == ".png" else deck.svgs())[0])
    return deck.lacking


def lesson_deck(lesson: Lesson, options: Options, *, is_one_slide: bool = False) -> Document:
    """If it `is_one_slide`, that is the one which best stands for the page that is chosen."""
    colours = options.colours or "light"
    markdown = Markdown(lesson.path.parent, palette_of(colours, options.presenting), _TALLEST_IMAGE)
    preamble = _preamble(lesson, markdown.palette)
    ruler = Ruler(preamble, markdown.files)
    chosen = options.chosen(len(lesson.pages), "page")
    has_title = not options.range_text or (chosen.start == 0 and len(chosen) > 1)
    calls = [_title_slide(lesson)] if has_title and not is_one_slide else []
    for done, at in enumerate(chosen):
        options.on_progress(done, len(chosen))
        page = lesson.pages[at]
        worked = work_out(page)
        reader = PageReader(worked, markdown, ruler, colours, options.notation, is_one_slide)
        slides = slides_of(reader.contents(), ruler) or [Slide([])]
        if is_one_slide:
            slides = [next((each for each in slides if each.is_main), slides[0])]
        calls += _calls(page, slides, f"{at + 1} / {len(lesson.pages)}")
    return Document("\n#".join([preamble, *calls]), markdown.files)


def _preamble(lesson: Lesson, palette: Palette) -> str:
    inks = ", ".join(f"{name}: rgb({string(getattr(palette, name))})" for name in _INKS)
    return "\n".join(
        [
            f"#set document(title: {string(lesson.heading)})",
            f"#let ink = ({inks})",
            f"#let footer = {string(lesson.heading)}",
            f"#let body-area = ({', '.join(f'{each}pt' for each in BODY)})",
            Path(__file__).with_name("slide.typ").read_text("utf-8"),
        ]
    )


def _title_slide(lesson: Lesson) -> str:
    above = [lesson.part, "" if lesson.number is None else f"Lesson {lesson.number}"]
    author = re.search(r"(?im)^\s*author *:(.*)", lesson.front.text)
    arguments = [
        string(" · ".join(filter(None, above))),
        typeset_title(lesson.title),
        _direction(lesson.title),
        paragraph(lesson.summary),
        paragraph(author[1].strip() if author else ""),
    ]
    return f"title-slide({', '.join(arguments)})"


def _calls(page: Page, slides: Sequence[Slide], number: str) -> Iterator[str]:
    """The slides of a build count as one, so their heading stands still."""
    count = sum(each.is_continued for each in slides)
    reached = 0
    for at, slide in enumerate(slides):
        reached += slide.is_continued
        arguments = [
            typeset_title(page.title),
            _direction(page.plain_title),
            "none" if at else string(page.plain_title),
            string(f"({reached}/{count})") if count > 1 else "none",
            string(number),
            *slide.panels,
        ]
        yield f"slide({', '.join(arguments)})"


def _direction(text: str) -> str:
    return "rtl" if is_right_to_left(text) else "ltr"
