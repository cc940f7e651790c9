"""A canvas as pixels, and canvases as an animated GIF."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import BinaryIO

from PIL import GifImagePlugin, Image, ImageChops, ImageDraw, ImageFont

from gradlab.publish.pictures.fonts import ADVANCE, font_for, lacking_in
from gradlab.publish.pictures.terminal_shapes import DRAWN, Ink, strokes_of
from gradlab.views.drawing.canvas import Canvas
from gradlab.views.drawing.pixels import shades_of

_FINER = 4
_SHADES = 12


class Painter:
    """Each character is drawn once in each role, and then pasted."""

    def __init__(self, inks: Mapping[str, Ink], cell_width: int) -> None:
        self._inks = inks
        self._width = cell_width
        self._height = 2 * cell_width
        self._tile = cache(self._draw_tile)
        self.lacking: set[str] = set()

    def _draw_tile(self, text: str, role: str, cells: int) -> Image.Image:
        colour, paper, is_bold, is_struck = self._inks[role]
        width, height = self._width * _FINER, self._height * _FINER
        tile = Image.new("RGB", (width * cells, height), paper)
        pen = ImageDraw.Draw(tile)
        if text in DRAWN:
            for _, points, weight, is_dashed in strokes_of(text, role):
                path = [(x * width * (0.5 if is_dashed else 1), y * height) for x, y in points]
                if weight:
                    pen.line(path, colour, round(weight * width), joint="curve")
                else:
                    pen.polygon(path, colour)
        else:
            file, text = font_for(text, is_bold)
            font = ImageFont.truetype(file, width / ADVANCE, layout_engine=ImageFont.Layout.BASIC)
            pen.text((tile.width / 2, height * 0.79), text, colour, font, anchor="ms")
        if is_struck:
            pen.line([(0, height * 0.55), (tile.width, height * 0.55)], colour, _FINER)
        return tile.reduce(_FINER)

    def paint(self, canvas: Canvas) -> Image.Image:
        self.lacking |= lacking_in(canvas)
        size = (canvas.width + 2) * self._width, (canvas.height + 1) * self._height
        image = Image.new("RGB", size, self._inks["text"].paper)
        for y in range(canvas.height):
            cells, roles = canvas.row_key(y)
            for x, (text, role) in enumerate(zip(cells, roles, strict=True)):
                corner = ((x + 1) * self._width, y * self._height + self._width)
                if shades_of(role):
                    self._paint_pixels(image, *corner, role)
                elif text and (text, role) != (" ", "text"):
                    is_wide = cells[x + 1 : x + 2] == [""]
                    tile = self._tile(text, role, 2 if is_wide else 1)
                    image.paste(tile, corner)
        return image

    def _paint_pixels(self, image: Image.Image, x: int, y: int, role: str) -> None:
        side = self._width
        for top, colour in zip((y, y + side), self._inks[role][:2], strict=True):
            image.paste(colour, (x, top, x + side, top + side))

    def _palette(self) -> Image.Image:
        """Every role's blend from its paper to its ink, reduced to the 256 colours of a GIF."""
        of_training = ("run", "wash")
        pairs = {ink[:2] for role, ink in self._inks.items() if not role.startswith(of_training)}
        sample = Image.new("RGB", (_SHADES, len(pairs)))
        for y, (colour, paper) in enumerate(sorted(pairs)):
            ends = [Image.new("RGB", (1, 1), each) for each in (paper, colour)]
            for x in range(_SHADES):
                sample.paste(Image.blend(ends[0], ends[1], x / (_SHADES - 1)), (x, y))
        return sample.quantize(256)

    def write_gif(self, file: BinaryIO, frames: Iterable[tuple[Canvas, float]]) -> None:
        """Each frame comes with its seconds. Only what changed is written, and nothing is held."""
        palette = self._palette()
        before = None
        for canvas, seconds in frames:
            image = self.paint(canvas)
            box = (0, 0, *image.size)
            if before is not None:
                box = ImageChops.difference(image, before).getbbox() or (0, 0, 1, 1)
            # No one palette suits every photograph, so a frame with pixels brings its own.
            rows = (canvas.row_key(y)[1] for y in range(canvas.height))
            has_pixels = any(shades_of(role) for roles in rows for role in roles)
            patch = image.crop(box)
            if has_pixels:
                patch = patch.quantize(256, Image.Quantize.FASTOCTREE)
            else:
                patch = patch.quantize(palette=palette, dither=Image.Dither.NONE)
            if before is None:
                shared = image.quantize(palette=palette, dither=Image.Dither.NONE)
                file.writelines(GifImagePlugin.getheader(shared, info={"loop": 0})[0])
            timing = {"duration": seconds * 1000, "include_color_table": has_pixels}
            file.writelines(GifImagePlugin.getdata(patch, box[:2], **timing))
            before = image
        file.write(b";")
