"""Pixels on a canvas. A cell holds two, one above the other, and so each is square.

The cell's role names their two shades, and its text is for where there is no colour. A shade is
a colour such as "f80", a step from 0 such as "gradient7" or "below7", or the "paper".
"""

import numpy as np

from gradlab.arrays import Array

UPPER_HALF = "▀"
STEPS = 12
_PIXELS = "pixels."
_DARK_TO_LIGHT = np.array([*" ░▒▓█"])
_LOW_TO_HIGH = np.array([*"▼-·+▲"])
_COLOURS = np.array([f"{colour:03x}" for colour in range(16**3)])


def role_of(upper: str, lower: str) -> str:
    return f"{_PIXELS}{upper}.{lower}"


def roles(shades: Array, signs: Array) -> list[list[str]]:
    """For each cell. One that holds a NaN or an infinity shows its sign, in place of its pixels."""
    rows = [*shades.tolist(), ["paper"] * shades.shape[1]]
    return [
        [
            "alarm.lit" if sign in "N∞" else role_of(upper, lower)
            for sign, upper, lower in zip(row, rows[2 * y], rows[2 * y + 1], strict=True)
        ]
        for y, row in enumerate(signs.tolist())
    ]


def shades_of(role: str) -> list[str]:
    """The upper and the lower shade, or none if the role is not that of pixels."""
    return role.split(".")[1:] if role.startswith(_PIXELS) else []


def is_signed(role: str) -> bool:
    """Whether it is of pixels that need colour to tell above 0 from below."""
    return any(len(shade) > 3 for shade in shades_of(role)[:1])


def resized(image: Array, height: int, width: int) -> Array:
    """Pixels that merge give their mean, so a NaN or an infinity survives."""
    for axis, length in enumerate((height, width)):
        starts = np.arange(length) * image.shape[axis] // length
        counts = np.diff(starts, append=image.shape[axis]).clip(1)
        counts = counts.reshape(-1, *[1] * (image.ndim - axis - 1))
        image = np.add.reduceat(image, starts, axis) / counts
    return image


def resized_with_signs(image: Array, height: int, width: int) -> Array:
    """Their mean size, with the sign of their sum. In a plain mean, a gradient would cancel."""
    return np.copysign(resized(abs(image), height, width), resized(image, height, width))


def as_photograph(image: Array, low: float, high: float) -> tuple[Array, Array]:
    """The shades and signs of (height, width, 1 or 3): black at `low`, and white at `high`."""
    light = np.nan_to_num((image - low) / (high - low or 1)).clip(0, 1)
    levels = np.broadcast_to(np.rint(light * 15).astype(int), (*image.shape[:2], 3))
    signs = _DARK_TO_LIGHT[np.rint(_by_cell(light.mean(axis=2)).mean(axis=0) * 4).astype(int)]
    return _COLOURS[levels @ [256, 16, 1]], _with_alarms(image, signs)


def signed_steps(image: Array, scale: float) -> Array:
    """Each pixel's shade, from -STEPS to STEPS. Only 0 itself is left unshaded.

    A shade goes by the square root of the size, so that a few large cells do not hide the rest.
    """
    parts = _parts(image, scale)
    return (np.sign(parts) * np.ceil(np.sqrt(abs(parts)) * STEPS)).astype(int)


def _parts(image: Array, scale: float) -> Array:
    return np.nan_to_num(image[..., 0] / (scale or 1)).clip(-1, 1)


def as_signed(image: Array, scale: float, ink: str) -> tuple[Array, Array]:
    """The shades and signs of (height, width, 1), with 0 as the paper."""
    steps = signed_steps(image, scale)
    names = [f"below{-step}" if step < 0 else f"{ink}{step}" for step in range(-STEPS, STEPS + 1)]
    upper, lower = _by_cell(_parts(image, scale))
    peaks = np.where(abs(upper) >= abs(lower), upper, lower)
    signs = _LOW_TO_HIGH[2 + np.sign(peaks).astype(int) * np.where(abs(peaks) < 0.25, 1, 2)]
    return np.array(names)[steps + STEPS], _with_alarms(image, signs)


def _by_cell(pixels: Array) -> Array:
    """The upper pixel of each cell, and the lower. An odd last row stands for both."""
    rows = np.arange(0, len(pixels), 2)
    return pixels[np.stack([rows, np.minimum(rows + 1, len(pixels) - 1)])]


def _with_alarms(image: Array, signs: Array) -> Array:
    is_nan, is_infinite = (test(image).any(axis=2) for test in (np.isnan, np.isinf))
    signs = np.where(_by_cell(is_infinite).any(axis=0), "∞", signs)
    return np.where(_by_cell(is_nan).any(axis=0), "N", signs)
