"""What a slide shows beside its text, drawn to fit a room. Lengths are in points."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import matplotlib as mpl

from gradlab.course.blocks.experiments import jobs_of
from gradlab.course.format.faults import LessonError
from gradlab.course.format.lesson import Block as LessonBlock
from gradlab.publish.deck.ruler import Ruler
from gradlab.publish.pictures.loss_figure import loss_figure
from gradlab.publish.typeset.markdown import Block
from gradlab.publish.typeset.source import string
from gradlab.training.runs import Runs
from gradlab.views.figures.shapes import Figure, Text, Tiles

_FIGURE_TYPES = (20, 17.5, 15.5, 14)
_ROOMY = (46, 22)
MOST_CLARITY = 20
_LARGEST_TYPE = 26
_LISTING_TYPE = 17
_SMALLEST_LISTING = 0.7
_CURVES = (864, 486)
_CURVES_TYPE = 17


class Fit(NamedTuple):
    """`clarity` is the size of its type, less something for what it has to leave out.

    `frames` has typst for each slide of a build, and '' for one that shows nothing yet.
    """

    clarity: float
    height: float
    frames: Callable[[], Sequence[str]]


# From the width and the height of a room.
Exhibit = Callable[[float, float], Fit]


def figures(
    draw: Callable[[float, float], Sequence[Figure]], keep: Callable[[Figure], str]
) -> Exhibit:
    """`draw` gives one for each frame, for a room in ems. They share a scale."""

    roomy = draw(*_ROOMY)

    def fit(width: float, height: float, usual: float) -> Fit:
        drawn = draw(width / usual, height / usual)
        em = min(each.scale_to_fit(width, height, _LARGEST_TYPE) for each in drawn)

        def frames() -> list[str]:
            return [
                _image(keep(each), em * each.width, each.description) if each.shapes else ""
                for each in drawn
            ]

        clarity = min(em * min(map(_type_size, drawn)), MOST_CLARITY) * _share_kept(drawn, roomy)
        return Fit(clarity, em * max(each.height for each in drawn), frames)

    def best_fit(width: float, height: float) -> Fit:
        best = fit(width, height, _FIGURE_TYPES[0])
        for smaller in _FIGURE_TYPES[1:]:
            if best.clarity < smaller:
                best = max(best, fit(width, height, smaller), key=lambda each: each.clarity)
        return best

    return best_fit


def _share_kept(drawn: Sequence[Figure], roomy: Sequence[Figure]) -> float:
    """In a small room a figure leaves out words, turns numbers to colours, or drops them."""

    def letters(figures: Sequence[Figure]) -> int:
        texts = (each for figure in figures for each in figure.shapes if isinstance(each, Text))
        return sum(len(run.text.replace(" ", "")) for each in texts for run in each.runs)

    def heat_maps(figures: Sequence[Figure]) -> int:
        return sum(isinstance(each, Tiles) for figure in figures for each in figure.shapes)

    looks_alike = len({tuple(each.shapes) for each in drawn}) < len(
        {tuple(each.shapes) for each in roomy}
    )
    if heat_maps(drawn) > heat_maps(roomy) or looks_alike:
        return 0.56
    return min(max(letters(drawn) / max(letters(roomy), 1), 0.87), 1)


def _type_size(figure: Figure) -> float:
    """In ems. Enlarged numbers count for little, since the sentence with them is no larger."""
    usual = statistics.median_low([s.size for s in figure.shapes if isinstance(s, Text)] or [1])
    return min(usual, 0.8 + 0.2 * usual)


def curves(block: LessonBlock, colours: str, keep: Callable[[bytes], str]) -> Exhibit:
    """`keep` gives an SVG its name among the document's files."""
    with Runs(jobs_of(block)) as runs:
        runs.wait()
        histories = runs.histories
    if failure := next((each.failure for each in histories if each.failure), ""):
        raise LessonError(block.place, failure)
    # Typst sets its letters, so they stay text and any script prints.
    with mpl.rc_context({"svg.fonttype": "none", "savefig.transparent": True}):
        name = keep(loss_figure("", histories, None, colours, "svg"))

    def fit(width: float, height: float) -> Fit:
        scale = min(width / _CURVES[0], height / _CURVES[1])
        image = _image(name, scale * _CURVES[0], "The loss of each run")
        return Fit(scale * _CURVES_TYPE, scale * _CURVES[1], lambda: [image])

    return fit


def listing(code: Block, ruler: Ruler, faulty: int | None) -> Exhibit:
    """Whole, with no line broken. Its second frame marks the `faulty` line, counted from 0."""
    size = 22
    natural = (code.letters_across + 2) * 0.602 * _LISTING_TYPE + 1.2 * size
    (tall,) = ruler.heights([str(code)], natural, size)
    states = [code]
    if faulty is not None:
        lines = enumerate(code.parts)
        marked = [f"lit-line({line})" if at == faulty else line for at, line in lines]
        states.append(replace(code, parts=marked))

    def fit(width: float, height: float) -> Fit:
        scale = min(width / natural, height / tall, 1)
        frames = [f"text(size: {scale * size}pt, {each})" for each in states]
        # Code is wide for its size, so it reads as well as other type that is a little larger.
        clarity = 1.15 * scale * _LISTING_TYPE if scale >= _SMALLEST_LISTING else 0
        return Fit(clarity, height, lambda: frames)

    return fit


def _image(name: str, width: float, description: str) -> str:
    return f"align(center, image({string(name)}, width: {width}pt, alt: {string(description)}))"
