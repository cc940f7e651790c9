"""The size of each layer's gradient, as bars on a log scale."""

import math
from collections.abc import Mapping

import numpy as np

from gradlab.views.drawing.canvas import Canvas
from gradlab.views.drawing.text import cut_label, padded, width_of
from gradlab.wording import number

_COLUMN = 8


def bars_of(norms: Mapping[str, float], room: int) -> list[tuple[str, float, float]]:
    """Each layer, its norm, and the length of its bar, from 0 to 1.

    If the layers do not all fit, they are sampled evenly, with the first and the last.
    """
    layers = list(norms.items())
    picks = np.linspace(0, len(layers) - 1, max(min(len(layers), room), 0)).round().astype(int)
    decades = {name: math.log10(norm) for name, norm in layers if 0 < norm < math.inf}
    low, high = min([-5, *decades.values()]) - 0.5, max([1, *decades.values()])
    picked = (layers[at] for at in picks)
    return [(name, norm, (decades.get(name, low) - low) / (high - low)) for name, norm in picked]


def draw_norms(
    norms: Mapping[str, float], width: int, height: int, updates: Mapping[str, float] | None = None
) -> Canvas:
    """`updates` holds the size of each layer's step, as a share of its own size."""
    canvas = Canvas(width, height)
    top, right = (0, 0) if updates is None else (1, _COLUMN)
    left = min(max(map(width_of, norms), default=0), max(width // 3, min(width - 17, right * 2)))
    if updates is not None:
        canvas.put(max(left - 1, 0), 0, " gradient", "quiet")
        canvas.put(width - 6, 0, "step/w", "quiet")
    for y, (name, norm, share) in enumerate(bars_of(norms, height - top), top):
        role = "gradient" if math.isfinite(norm) else "alarm"
        text = f" {number(norm, 2):>7} " + "━" * round(share * (width - left - right - 9))
        canvas.put_parts(0, y, [(padded(cut_label(name, left, False), left), "text"), (text, role)])
        if updates is not None:
            step = number(updates[name], 2) if name in updates else "none"
            canvas.put(width - len(step), y, step, "value" if name in updates else "quiet")
    return canvas
