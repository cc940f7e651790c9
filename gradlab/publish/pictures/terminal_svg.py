"""A canvas as SVG. Roles become classes, so one drawing serves the light and the dark theme."""

from collections.abc import Collection, Mapping
from html import escape

from gradlab.publish.pictures.terminal_shapes import (
    Ink,
    Patch,
    Pixels,
    Stroke,
    Word,
    roles_drawn,
    shapes_in,
)
from gradlab.views.drawing.canvas import Canvas
from gradlab.views.drawing.pixels import shades_of

CELL_WIDTH, CELL_HEIGHT = 10, 20
_FONT = "'DejaVu Sans Mono',Menlo,Consolas,monospace"
_BASE = (
    f".cells text{{font-family:{_FONT};font-size:16.6px;fill:currentColor}}"
    ".cells path{fill:none;stroke:currentColor;stroke-linejoin:round}"
    ".cells polygon{fill:currentColor}"
)


def class_of(role: str) -> str:
    if shades := shades_of(role):
        return "p-" + shades[0]
    return "r-" + role.replace(".", "-")


def style_sheet(inks: Mapping[str, Ink], roles: Collection[str], within: str = "") -> str:
    rules = [_BASE]
    for role in sorted({drawn for each in roles for drawn in roles_drawn(each)}):
        colour, paper, is_bold, is_struck = inks[role]
        if shades_of(role):
            rules.append(f"{within} .{class_of(role)}{{color:{colour}}}")
            continue
        look = f"color:{colour};"
        if is_bold:
            look += "font-weight:bold;"
        if is_struck:
            look += "text-decoration:line-through;"
        name = class_of(role)
        rules.append(f"{within} .{name}{{{look}}}{within} rect.{name}{{fill:{paper}}}")
    return "".join(rules)


def row_svg(canvas: Canvas, y: int, top: float, left: float = 0) -> str:
    shapes = list(shapes_in(canvas, y))
    pixels = "".join(_element(shape) for shape in shapes if isinstance(shape, Pixels))
    rest = "".join(_element(shape) for shape in shapes if not isinstance(shape, Pixels))
    scaled = f'transform="scale({CELL_WIDTH}) translate(0,.5)" shape-rendering="crispEdges"'
    row = f"<g {scaled}>{pixels}</g>{rest}" if pixels else rest
    return f'<g transform="translate({left:g},{top:g})">{row}</g>' if row else ""


def _element(shape: Patch | Pixels | Word | Stroke) -> str:
    if isinstance(shape, Pixels):  # Lines one pixel thick take far fewer bytes than rectangles.
        lines = "".join(f"M{x} {half}h{width}" for x, half, width in shape.runs)
        return f'<path class="{class_of(shape.role)}" d="{lines}"/>'
    role = f'class="{class_of(shape.role)}"'
    if isinstance(shape, Stroke):
        points = " ".join(f"{x * CELL_WIDTH:g},{y * CELL_HEIGHT:.3g}" for x, y in shape.points)
        if not shape.weight:
            return f'<polygon {role} points="{points}"/>'
        dashes = ' stroke-dasharray="2"' if shape.is_dashed else ""
        return f'<path {role} d="M{points}" stroke-width="{shape.weight * CELL_WIDTH:g}"{dashes}/>'
    x = shape.x * CELL_WIDTH
    width = shape.width * CELL_WIDTH
    if isinstance(shape, Patch):
        return f'<rect {role} x="{x}" width="{width}" height="{CELL_HEIGHT}"/>'
    fitted = f' textLength="{width}"' if len(shape.text) > 1 else ""
    return f'<text {role} x="{x}" y="16"{fitted}>{escape(shape.text)}</text>'


def size_of(canvas: Canvas) -> tuple[int, int]:
    """With its margin."""
    return (canvas.width + 2) * CELL_WIDTH, (canvas.height + 1) * CELL_HEIGHT


def svg_document(canvas: Canvas, inks: Mapping[str, Ink]) -> str:
    width, height = size_of(canvas)
    roles = {role for y in range(canvas.height) for role in canvas.row_key(y)[1]}
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" class="cells" width="{width}" '
        f'height="{height}" viewBox="0 0 {width} {height}">',
        f"<style>{style_sheet(inks, roles)}</style>",
        f'<rect width="{width}" height="{height}" fill="{inks["text"].paper}"/>',
    ]
    lines += [row_svg(canvas, y, (y + 0.5) * CELL_HEIGHT, CELL_WIDTH) for y in range(canvas.height)]
    return "\n".join([*lines, "</svg>\n"])
