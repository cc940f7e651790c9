"""From the text of a table to its cells: the separator, the title, the header and the rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, zip_longest
from unicodedata import normalize

import numpy as np

from gradlab.engine.dtypes import Array
from gradlab.engine.errors import InvalidValueError
from gradlab.training.table_numbers import decimal_marks, is_word, proven_marks, shapes_of

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
SAMPLE_ROWS = 100
TOTALS = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)

Row = tuple[int, list[str]]  # The line that it starts on, and its cells.


@dataclass
class Grid:
    """`skipped` maps a reason to the lines that hold something, but no data."""

    separator: str
    header: Sequence[str]
    header_line: int | None
    cells: Array
    lines: Array
    skipped: dict[str, list[int]]

    def column(self, index: int) -> list[str]:
        return list(self.cells[:, index].tolist())

    def name(self, index: int) -> str:
        return self.header[index] or f"column {index + 1}"

    def place(self, row: int, index: int) -> str:
        return f"Row {self.lines[row]}, column {self.header[index] or index + 1}"

    @cached_property
    def proven_marks(self) -> set[str]:
        columns = map(self.column, range(len(self.header)))
        return {mark for cells in columns for mark in proven_marks(shapes_of(cells))}


def read_grid(text: str, name: str) -> Grid:
    text = re.sub("[０-９．－]", lambda wide: normalize("NFKC", wide[0]), text)  # CJK keyboards
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text.lstrip("\ufeff").replace("\0", ""))
    if lines and (declared := re.match(r'"?sep=([\t;,|])', lines[0], re.IGNORECASE)):
        separator, lines[0] = declared[1], ""
    else:
        separator = max(SEPARATORS, key=lambda candidate: _fit(lines, candidate))
    sample = list(islice(_rows(lines, separator), SAMPLE_ROWS))
    if not any(len(cells) > 1 and any(map(decimal_marks, cells)) for _, cells in sample):
        raise InvalidValueError(
            f"{name} has no rows of numbers in two or more columns.\n"
            "Save one example a row, with commas, semicolons or tabs between the cells."
        )
    first_line, header = _find_start(sample)
    width = len(header) or Counter(len(cells) for _, cells in sample).most_common(1)[0][0]

    skipped: dict[str, list[int]] = {"above the table": [], "repeating the header": []}
    block: list[list[str]] = []
    blocks, data_lines = [], []
    for line, cells in _rows(lines, separator):
        if line < first_line:
            skipped["above the table"].append(line)
        elif cells == header:
            if line > first_line:
                skipped["repeating the header"].append(line)
        elif any(cells[width:]):
            raise InvalidValueError(
                f"Row {line} has {len(cells)} cells, but the table ends at column {width}.\n"
                f"Name every column, and put quotes around cells that hold {SEPARATORS[separator]}."
            )
        else:
            if len(block) == 1000:
                blocks.append(_packed(block, width))
                block = []
            block.append(cells[:width] + [""] * (width - len(cells)))
            data_lines.append(line)
    table = np.concatenate([*blocks, _packed(block, width)])
    while len(table) and TOTALS.fullmatch(table[-1, 0]) and table[-1, 0] not in table[:-1, 0]:
        skipped.setdefault("of totals", []).insert(0, data_lines.pop())
        table = table[:-1]
    names = [" ".join(cell.split()) for cell in header] or [""] * width
    header_line = first_line if header else None
    return Grid(separator, names, header_line, table, np.array(data_lines), skipped)


def _packed(rows: Sequence[Sequence[str]], width: int) -> Array:
    """In an array, a short cell takes a quarter of the memory of a str."""
    return np.array(rows, "T").reshape(-1, width)


def _rows(lines: Sequence[str], separator: str) -> Iterator[Row]:
    """Every row that is not blank."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 0
    try:
        for row in reader:
            if reader.line_num > start + 1:  # A cell of several lines, or a quote eating rows?
                spanned = lines[start : reader.line_num]
                next(csv.reader(spanned, reader.dialect, strict=True))
            if any(cells := list(map(str.strip, row))):
                yield start + 1, cells
            start = reader.line_num
    except csv.Error:
        raise InvalidValueError(
            f"Row {start + 1} has a cell that does not end.\nClose its quote, or remove it."
        ) from None


def _fit(lines: Sequence[str], separator: str) -> int:
    """How much of the text comes out as numbers. Counting commas would count decimal ones too."""
    rows = [line.split(separator) for line in islice(filter(str.strip, lines), SAMPLE_ROWS)]
    cells = [cell.strip().strip('"') for row in rows if len(row) > 1 for cell in row]
    return sum(len(cell) for cell in cells if decimal_marks(cell))


def _find_start(sample: Sequence[Row]) -> Row:
    """The table's first line, and its header, which is empty if that line is data."""
    columns = list(zip_longest(*(cells for _, cells in sample), fillvalue=""))
    used = [column for column in columns if 2 * sum(map(bool, column)) >= len(sample)]
    numeric = [
        index
        for index, column in enumerate(columns)
        if sum(bool(decimal_marks(cell)) for cell in column) >= max(1, sum(map(is_word, column)))
    ]
    # A title fills few of the columns. A header has words where the rows below have numbers.
    wide = [row for row in sample if 2 * sum(map(bool, row[1])) > len(used)] or sample
    headers: list[Row] = []
    for line, cells in wide:
        if any(is_word(cells[index]) for index in numeric if index < len(cells)):
            headers.append((line, cells))
        elif sum(map(bool, cells)) >= len(used):
            break
    if headers:
        return max(reversed(headers), key=lambda row: sum(map(is_word, row[1])))
    line, cells = wide[0]
    return line, cells if _is_numbered_header(cells, columns) else []


def _is_numbered_header(cells: Sequence[str], columns: Sequence[Sequence[str]]) -> bool:
    """pandas calls columns 0, 1, 2 when they have no names."""
    *first, last = [cell for cell in cells if cell]
    counts_up = len(first) > 1 and first == [str(number) for number in range(len(first))]
    is_name = is_word(last) or last == str(len(first))
    return counts_up and is_name and columns[cells.index(last)].count(last) == 1
