"""Whether there is a terminal, and how wide text should be."""

import shutil
import sys


def has_terminal() -> bool:
    return bool(sys.stdout.isatty() and sys.stdin and sys.stdin.isatty())


def text_width() -> int:
    return min(max(shutil.get_terminal_size().columns, 40), 100) if sys.stdout.isatty() else 100
