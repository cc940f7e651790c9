"""A learner's own table as a Dataset: which column is the label, and what has to be left out."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gradlab.engine.dtypes import Array
from gradlab.engine.errors import InvalidValueError, LimitError, did_you_mean
from gradlab.tracing.disk import read_text, require_file
from gradlab.tracing.wording import counted
from gradlab.training import table_numbers as numbers
from gradlab.training.dataset import Dataset
from gradlab.training.table_grid import SEPARATORS, Grid, read_grid

MAX_MEGABYTES = 200
MIN_ROWS = 4
MAX_GUESSED_CLASSES = 20
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
ID_NAME = re.compile(r"(?i:|#|n[or]\.?|index|row|unnamed: 0|(.*[ _.-])?id)|.*[a-z]I[dD]")


def read_table(path: Path, label: str | None = None, task: str | None = None) -> Dataset:
    """`label` is a column's name or number. `task` is "classify", "regress", or None to guess."""
    if task not in (None, "classify", "regress"):
        raise InvalidValueError(f"There is no task {task!r}.\nUse classify or regress.")
    _check_file(path)
    grid = read_grid(read_text(path), path.name)
    target = _find_label(grid, label)
    features, unused = _read_features(grid, target)
    labels, names = _read_labels(grid, target, task)

    usable = {index: np.isfinite(values) for index, values in features.items()}
    usable[target] = np.isfinite(labels)
    keep = np.logical_and.reduce(list(usable.values()))
    left_out = _describe_left_out(grid, usable, unused)
    if keep.sum() < MIN_ROWS:
        raise InvalidValueError(
            f"{path.name} has {counted(int(keep.sum()), 'complete row')}, "
            f"and training needs {MIN_ROWS}.{''.join(' ' + note for note in left_out[-1:])}\n"
            "Add rows, or fill in the gaps."
        )
    targets, classes, plan = _choose_task(grid.name(target), labels[keep], names, task)
    feature_names = [grid.name(index) for index in features]
    header = f"header in row {grid.header_line}" if grid.header_line else "no header"
    read = (
        f"Read {counted(len(targets), 'row')} of {path.name} ({SEPARATORS[grid.separator]}, "
        f"{header}), with {counted(len(features), 'feature')}: {_some(feature_names)}."
    )
    matrix = np.column_stack([values[keep] for values in features.values()])
    notes = (read, plan, *left_out)
    return Dataset(path.name, matrix, targets, classes, feature_names, grid.name(target), notes)


def _check_file(path: Path) -> None:
    require_file(path)
    if path.suffix.lower() in WORKBOOKS:
        raise InvalidValueError(f"{path.name} is a workbook, not text.\nSave the sheet as CSV.")
    if path.stat().st_size > MAX_MEGABYTES * 10**6:
        raise LimitError(
            f"{path.name} is over the limit of {MAX_MEGABYTES} MB for a table.\n"
            "Train on a sample of its rows."
        )


def _find_label(grid: Grid, label: str | None) -> int:
    columns = range(len(grid.header))
    if label is None:  # Past the table, a sheet may have empty columns, or a remark in the margin.
        filled = (grid.cells != "").sum(axis=0)
        needed = [1 if name else len(grid.cells) / 2 for name in grid.header]
        return max((i for i in columns if filled[i] >= needed[i]), default=columns[-1])
    matches = [i for i in columns if grid.name(i) == label]
    matches = matches or [i for i in columns if _fold(grid.name(i)) == _fold(label)]
    if len(matches) > 1:
        raise InvalidValueError(
            f"In row {grid.header_line}, columns {_some([i + 1 for i in matches])} are all "
            f"called {label}.\nGive --label the number of the one to predict."
        )
    if matches:
        return matches[0]
    if label.strip().isdecimal() and int(label) - 1 in columns:
        return int(label) - 1
    names = [name for name in grid.header if name]
    raise InvalidValueError(
        f"The table has no column {label}.{did_you_mean(label, names)}\nGive --label a number "
        f"from 1 to {len(columns)}" + (f", or a name: {_some(names)}." if names else ".")
    )


def _read_numbers(grid: Grid, index: int) -> Array | None:
    """A column with NaN in its gaps, or None if it has more words than numbers."""
    cells = grid.column(index)
    shapes = numbers.shapes_of(cells)
    marks = numbers.proven_marks(shapes)
    values = numbers.to_numbers(cells, shapes, max(marks, default="."))
    unread = np.flatnonzero(np.isnan(values))
    if sum(numbers.is_word(cells[row]) for row in unread) > len(cells) - len(unread):
        return None
    if len(marks) == 1 or not any(map(numbers.is_ambiguous, set(shapes))):
        return values
    row = next(row for row, shape in enumerate(shapes) if numbers.is_ambiguous(shape))
    marks = marks or grid.proven_marks
    if not marks and "." in cells[row] and grid.separator != ";":
        marks = {"."}  # Sheets that write 1.234 for a thousand save with semicolons.
    if len(marks) != 1:
        whole, decimal = re.sub("[.,]", "", cells[row]), cells[row].replace(",", ".")
        raise InvalidValueError(
            f"{grid.place(row, index)}: {cells[row]} could be {whole} or {decimal}0.\n"
            "Write it one of those two ways, and save numbers without thousands separators."
        )
    return numbers.to_numbers(cells, shapes, max(marks))


def _read_features(grid: Grid, target: int) -> tuple[dict[int, Array], list[str]]:
    """The columns to learn from, and the name of each other one with the reason."""
    features, unused = {}, []
    for index, name in enumerate(grid.header):
        if index == target or not (name or (grid.cells[:, index] != "").any()):
            continue
        values = _read_numbers(grid, index)
        if values is None:
            unused.append(f"{grid.name(index)} (text)")
        elif 2 * np.isfinite(values).sum() < len(values):
            unused.append(f"{grid.name(index)} (mostly empty)")
        elif grid.header_line and ID_NAME.fullmatch(name) and _are_ids(values):
            unused.append(f"{grid.name(index)} (an id)")
        else:
            features[index] = values
    if not features:
        raise InvalidValueError(
            f"Beside {grid.name(target)}, no column can be learnt from: {_some(unused)}.\n"
            "Add a column of numbers, or name another column with --label."
        )
    return features, unused


def _are_ids(values: Array) -> bool:
    values = values[np.isfinite(values)]
    return bool((values % 1 == 0).all()) and 2 * len(np.unique(values)) > len(values)


def _read_labels(grid: Grid, index: int, task: str | None) -> tuple[Array, list[str] | None]:
    """Numbers as they are, or words as places in a list of names. NaN marks a missing label."""
    cells, values = grid.column(index), _read_numbers(grid, index)
    has_words = any(map(numbers.is_word, set(numbers.shapes_of(cells))))
    if values is not None and not (task == "classify" and has_words):
        if not np.isfinite(values).any():
            raise InvalidValueError(
                f"The label, {grid.name(index)}, is empty.\nName another column with --label."
            )
        return values, None
    if task == "regress":
        row = next(row for row, cell in enumerate(cells) if numbers.is_word(cell))
        raise InvalidValueError(
            f"{grid.place(row, index)}: {cells[row]!r} is not a number to regress on.\n"
            "Use --task classify, or name another column with --label."
        )
    spellings: dict[str, str] = {}
    keys = {cell: _fold(cell) for cell in dict.fromkeys(cells)}
    for cell, key in keys.items():
        spellings.setdefault(key, " ".join(cell.split()))
    places = {key: place for place, key in enumerate(sorted(spellings.keys() - numbers.MISSING))}
    codes = np.array([places.get(keys[cell], np.nan) for cell in cells])
    return codes, [spellings[key] for key in places]


def _choose_task(
    label: str, values: Array, names: Sequence[str] | None, task: str | None
) -> tuple[Array, list[str] | None, str]:
    """The targets, the class names, and a sentence that says which task it is."""
    distinct, codes = np.unique(values, return_inverse=True)
    classes = [names[int(value)] if names else f"{value:.15g}" for value in distinct]
    if len(classes) == 1:
        raise InvalidValueError(
            f"Every row has the same {label}, {classes[0]}, so there is nothing to learn.\n"
            "Add other rows, or name another column with --label."
        )
    few = len(classes) <= min(MAX_GUESSED_CLASSES, len(values) / 2) and (distinct % 1 == 0).all()
    guessed = names is None and task is None
    if task == "regress" or (guessed and not few):
        return values, None, f"Will regress on {label}, from {classes[0]} to {classes[-1]}."
    if len(classes) > max(MAX_GUESSED_CLASSES, len(values) / 2) or len(classes) == len(values):
        raise InvalidValueError(
            f"{label} has {len(classes):,} different values in {len(values):,} rows, too many to "
            "be classes.\nName another column with --label, or use --task regress for numbers."
        )
    plan = f"Will classify by {label}, into {len(classes)} classes: {_some(classes)}."
    hint = " If these are amounts, use --task regress." if guessed else ""
    return codes.astype(np.int32), classes, plan + hint


def _describe_left_out(grid: Grid, usable: dict[int, Array], unused: Sequence[str]) -> list[str]:
    notes = [f"Left out {counted(len(unused), 'column')}: {', '.join(unused)}."] if unused else []
    rows: dict[str, Sequence[object]] = dict(grid.skipped)
    is_counted = np.zeros(len(grid.lines), bool)
    for index, good in usable.items():
        bad = ~good & ~is_counted
        rows[f"with no usable value in {grid.name(index)}"] = [
            f"{line} ({cell[:20]!r})" if cell else line
            for line, cell in zip(grid.lines[bad], grid.cells[bad, index], strict=True)
        ]
        is_counted |= ~good
    return notes + [
        f"Left out {counted(len(lines), 'row')} {why}: row{'s' * (len(lines) > 1)} {_some(lines)}."
        for why, lines in rows.items()
        if lines
    ]


def _fold(name: str) -> str:
    return " ".join(name.casefold().split())


def _some(items: Sequence[object], most: int = 10) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more
