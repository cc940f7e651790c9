"""Where a matrix is not 0, which shows a diagonal, a band or blocks at a glance."""

from gradlab.arrays import Array
from gradlab.views.drawing.canvas import window
from gradlab.views.figures.animation import Animation, Pickable
from gradlab.views.figures.shapes import Box, Figure, Tiles

_MOST_CELLS = 72  # Along a side
_ROOM = (20, 12)
_LARGEST_TILE = 1.4


def pattern(matrix: Array, rows: range, columns: range) -> Animation:
    """Those rows and columns are framed. Of a large matrix, it has the part around them."""
    down, across = (
        window(count, _MOST_CELLS, framed[len(framed) // 2])
        for count, framed in zip(matrix.shape, (rows, columns), strict=True)
    )
    cells = matrix[down.start : down.stop, across.start : across.stop].tolist()
    inks = tuple(tuple("value" if cell else "text/8" for cell in row) for row in cells)
    tile = min(_ROOM[0] / len(across), _ROOM[1] / len(down), _LARGEST_TILE)
    whole = Box(0, 0, tile * len(across), tile * len(down))
    corner = (tile * (columns.start - across.start), tile * (rows.start - down.start))
    frame = Box(*corner, tile * len(columns), tile * len(rows), edge="gradient", weight=0.14)
    description = "A filled cell is not 0."
    if (len(down), len(across)) != matrix.shape:
        description = f"In these {len(down)} × {len(across)}, a filled cell is not 0."
    figure = Figure(whole.width, whole.height, (Tiles(*whole[:4], inks), frame), description)
    picked = Pickable(whole, (down.start, across.start), len(down), len(across), (1, 0), (0, 1))
    return Animation.of(figure)._replace(pickable=[picked])
