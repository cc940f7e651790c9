"""Reading a table for `gradlab train --data`, beside `pandas.read_csv`."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.waits import Cost, Row, cost_of

MEGABYTES = (5, 50)
_CELLS_AT_ONCE = 100_000
_CITIES = ["Zürich", "São Paulo", "Oslo", "Málaga", "Lyon", "Perth"]
# The peak that getrusage gives may be the parent's.
_MEASURING = """
import pathlib, re, time
{imports}
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
before, start = peak(), time.process_time()
{statement}
print(time.process_time() - start, (peak() - before) / 1024)
"""


def measures(rng, first, count):
    return {f"x{at}": [f"{x:.6f}" for x in rng.normal(0, 50, count).tolist()] for at in range(10)}


def pixels(rng, first, count):
    ink = rng.integers(1, 256, (784, count)) * (rng.random((784, count)) < 0.2)
    return {f"pixel{at}": list(map(str, column)) for at, column in enumerate(ink.tolist())}


def records(rng, first, count):
    """Ids, dates, names, categories and amounts, some with gaps."""
    days = np.datetime64("2015-01-01") + rng.integers(0, 3000, count)
    return {
        "id": list(map(str, range(first, first + count))),
        "date": days.astype(str).tolist(),
        "name": [f"Renée {x:x}, Dr" for x in rng.integers(0, 2**32, count).tolist()],
        "city": rng.choice(_CITIES, count).tolist(),
        "member": rng.choice(["yes", "no", "NA"], count, p=[0.5, 0.45, 0.05]).tolist(),
        "age": [str(x) if x < 80 else "" for x in rng.integers(18, 90, count).tolist()],
        "price": [f"{x:.2f}" for x in rng.uniform(0, 9000, count).tolist()],
    }


class Kind(NamedTuple):
    columns: object
    separator: str = ","
    decimal: str = "."
    encoding: str = "utf-8"
    title: str = ""
    quotes_all: bool = False


KINDS = {
    "numbers": Kind(measures),
    "785 columns of pixels": Kind(pixels),
    "quoted ids, dates, text and gaps, with semicolons and a title, in Windows-1252": Kind(
        records, ";", ",", "cp1252", "Orders of the year\n", quotes_all=True
    ),
    "numbers with tabs, in UTF-16": Kind(measures, "\t", encoding="utf-16"),
}


def write_table(path, kind, megabytes):
    rng = np.random.default_rng(0)
    names = [*kind.columns(rng, 0, 1), "label"]
    count = _CELLS_AT_ONCE // len(names)
    quote = '"' if kind.quotes_all else ""
    between = quote + kind.separator + quote
    with path.open("w", encoding=kind.encoding) as file:
        file.write(kind.title + kind.separator.join(names) + "\n")
        first = 1
        labels = list(map(str, rng.integers(0, 3, count).tolist()))
        while file.tell() < megabytes * 10**6:
            rows = zip(*kind.columns(rng, first, count).values(), labels, strict=True)
            text = "".join(f"{quote}{between.join(row)}{quote}\n" for row in rows)
            file.write(text.replace(".", kind.decimal))
            first += count


def _read_by_pandas(path, kind):
    options = {"sep": kind.separator, "decimal": kind.decimal, "encoding": kind.encoding}
    options["skiprows"] = kind.title.count("\n")
    return _measured("from pandas import read_csv", f"read_csv({str(path)!r}, **{options})")


def _read_by_gradlab(path):
    imports = "from gradlab.training.sources import load_data"
    return _measured(imports, f"load_data({str(path)!r})")


def _measured(imports, statement):
    """In a new Python, so that the peak is its own. Both leave out the imports."""
    code = _MEASURING.format(imports=imports, statement=statement)
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    return Cost(*map(float, printed.split()))


def _compared(path, kind):
    ours, theirs = _read_by_gradlab(path), _read_by_pandas(path, kind)
    size = path.stat().st_size / 2**20
    return (
        f"{ours.seconds:.1f} s, {ours.seconds / theirs.seconds:.1f} times pandas; "
        f"memory {ours.megabytes / size:.1f} times the file"
    )


def _first_step(path):
    cost = cost_of("-m", "gradlab", "train", "--data", path, "--steps", 1, "--plain")
    return f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB"


def rows():
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{megabytes}.csv" for megabytes in MEGABYTES]
        for name, kind in KINDS.items():
            for path, megabytes in zip(paths, MEGABYTES, strict=True):
                write_table(path, kind, megabytes)
            figures = [_compared(path, kind) for path in paths]
            yield Row(f"Reading a table of 5 MB: {name}", *figures, "5 s for 50 MB")
            if name == "numbers":
                yield Row("From `gradlab train` to one pass on it", *map(_first_step, paths))
