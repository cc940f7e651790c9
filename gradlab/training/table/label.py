"""The column to predict: which it is, and whether it holds classes or amounts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gradlab.arrays import Array
from gradlab.errors import InvalidValueError
from gradlab.training.table.column import MOST_CATEGORIES, Column, are_few
from gradlab.training.table.grid import Grid
from gradlab.training.table.wording import some


class Task(NamedTuple):
    """`classes` is None for a regression. `plan` is a sentence that says which it is."""

    targets: Array
    classes: list[str] | None
    plan: str


def find_label(grid: Grid, label: str | None) -> int:
    if label is not None:
        return grid.find(label, "--label")
    # Past the table, a sheet may have empty columns, or a remark in the margin.
    columns = range(len(grid.header))
    needed = [1 if name else len(grid.lines) / 2 for name in grid.header]
    return next((i for i in reversed(columns) if grid.count_filled(i) >= needed[i]), columns[-1])


def read_labels(column: Column, task: str | None) -> tuple[Array, Sequence[str] | None]:
    """Numbers as they are, or else places in a list of names. NaN marks a missing label."""
    if task != "regress" and (ticks := column.as_ticks()):
        return ticks
    if not len(column.word_rows):
        if not len(column.number_rows):
            raise InvalidValueError(
                f"The label, {column.name}, is empty.\nName another column with --label."
            )
        return column.as_numbers(), None
    different_numbers = len(column.cells_in(column.number_rows))
    is_mostly_words = len(column.word_rows) > len(column.number_rows)
    are_classes = is_mostly_words or are_few(different_numbers, len(column))
    if task == "classify" or (task is None and are_classes):
        return column.as_categories()
    if column.has_only_stray_words():
        return column.as_numbers(), None
    row = column.word_rows[0]
    advice = "Use --task classify" if are_classes else "Write a number in each such cell"
    raise InvalidValueError(
        f"{column.where(row)}: {column[row][:40]!r} is not a number to regress on.\n"
        f"{advice}, or name another column with --label."
    )


def choose_task(label: str, values: Array, names: Sequence[str] | None, task: str | None) -> Task:
    distinct, codes = np.unique(values, return_inverse=True)

    def name(value: float) -> str:
        return names[int(value)] if names else f"{value:.15g}"

    lowest, highest = name(distinct[0]), name(distinct[-1])
    if len(distinct) == 1:
        raise InvalidValueError(
            f"Every row has the same {label}, {lowest}, so there is nothing to learn.\n"
            "Add other rows, or name another column with --label."
        )
    few = are_few(len(distinct), len(values)) and (distinct % 1 == 0).all()
    guessed = names is None and task is None
    if task == "regress" or (guessed and not few):
        return Task(values, None, f"Will regress on {label}, from {lowest} to {highest}.")
    classes = list(map(name, distinct.tolist()))
    if len(classes) > max(MOST_CATEGORIES, len(values) / 2) or len(classes) == len(values):
        raise InvalidValueError(
            f"{label} has {len(classes):,} different values in {len(values):,} rows, too many to "
            "be classes.\nName another column with --label, or use --task regress for numbers."
        )
    plan = f"Will classify by {label}, into {len(classes)} classes: {some(classes)}."
    hint = " If these are amounts, use --task regress." if guessed else ""
    return Task(codes.astype(np.int32), classes, plan + hint)
