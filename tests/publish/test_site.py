"""What `gradlab site` writes and refuses. tests/web/test_site.py plays it."""

import gzip
import io
import json
import re
import subprocess
import sys
import zipfile

import pytest

from gradlab.publish.site.runtime import CDN, FILES, zipped

WHEEL = "numpy-2.0-cp314-cp314-pyemscripten_2026_0_wasm32.whl"
SHORT = "---\nformat: 1\ntitle: </script><b>One\n---\n## A page\nWords.\n"


@pytest.fixture(autouse=True)
def one_example(monkeypatch, tmp_path):
    monkeypatch.setattr("gradlab.publish.site.pages.EXAMPLES", {"One": "x = 3; -x"})
    monkeypatch.chdir(tmp_path)
    (tmp_path / "one.md").write_text(SHORT)


@pytest.fixture
def runtime(tmp_path):
    (folder := tmp_path / "pyodide").mkdir()
    lock = {
        "info": {"python": "3.14.2", "abi_version": "2026_0"},
        "packages": {"numpy": {"file_name": "another.whl"}},
    }
    contents = dict.fromkeys(FILES.values(), b"\0asm") | {
        FILES["lock"]: json.dumps(lock).encode(),
        FILES["library"]: zipped({"os.py": b""}),
        WHEEL: zipped(dict.fromkeys(["numpy/a.py", "numpy/a.pyi", "numpy/tests/b.py"], b"")),
    }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    return folder


def archive(site, piece):
    (path,) = site.glob(f"{piece}-*.bin")
    return zipfile.ZipFile(io.BytesIO(gzip.decompress(path.read_bytes())))


def test_pages_show_something_with_no_script_and_name_only_their_neighbours(run, runtime, tmp_path):
    assert run("site", "1", "one.md", "1", "-o", "a/site", "--runtime", runtime)[0] == 0
    site = tmp_path / "a" / "site"
    pages = {path.name: path.read_text(encoding="utf-8") for path in site.glob("*.html")}
    assert set(pages) == {"index.html", "nudge.html", "one.html", "playground.html"}
    assert "Words." in pages["one.html"]
    assert "<svg" in pages["playground.html"]
    for page in pages.values():
        assert "<b>" not in page
        assert "https:" not in page
        named = set(re.findall(r'(?:href|src)="([^"]*)"', page)) - {"data:,"}
        assert all((site / name).is_file() for name in named)
    assert archive(site, "numpy").namelist() == ["numpy/a.py"]


def test_the_bundle_has_all_that_a_page_imports(run, tmp_path):
    status, printed, _ = run("site", "1", "-o", "site")
    assert status == 0
    assert CDN in printed
    archive(tmp_path / "site", "gradlab").extractall(packages := tmp_path / "packages")
    assert list(packages.glob("rich-*.dist-info/**/LICENSE*"))
    script = f"""
import sys, numpy
sys.path[:] = [{str(packages)!r}, *(x for x in sys.path if x.startswith(sys.base_prefix))]
sys.path[:] = [each for each in sys.path if "-packages" not in each]
from gradlab.web import worker
worker.compile_ahead()
ask = worker.Worker().handle
ask({{"open": "lesson", "lessons": ["gradlab/lessons/01-nudge.md"]}})
print("<math" in ask({{"start": {{"page": 3}}}})["html"], worker.__file__)
"""
    done = subprocess.run([sys.executable, "-I", "-c", script], capture_output=True, text=True)
    assert done.stdout.startswith(f"True {packages}"), done.stderr


def test_building_again_leaves_nothing_stale_and_keeps_the_hosts_files(run, runtime, tmp_path):
    (tmp_path / "two.md").write_text(SHORT)
    assert run("site", "one.md", "-o", "site", "--runtime", runtime)[0] == 0
    for name in (".nojekyll", "CNAME"):
        (tmp_path / "site" / name).touch()
    for folder in ("site", "fresh"):
        assert run("site", "two.md", "-o", folder)[0] == 0
    again, fresh = ({x.name for x in (tmp_path / each).iterdir()} for each in ("site", "fresh"))
    assert again == fresh | {".nojekyll", "CNAME"}


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ("one.md -o .", "which is no part of a gradlab site"),
        ("one.md -o one.md", "is a file"),
        ("faulty.md -o site", "has 1 fault, so nothing was written"),
        ("Index.md -o site", "and the front page would both be"),
        ("one.md 02-one.md -o site", "would both be one.html"),
        ("one.md -o site --runtime nowhere", "npm pack"),
        ("one.md -o site --runtime https://a.example/;script-src", "not the plain address"),
    ],
)
def test_what_cannot_be_built_is_refused_and_nothing_is_written(run, tmp_path, words, told):
    for name in ("Index.md", "02-one.md"):
        (tmp_path / name).write_text(SHORT)
    (tmp_path / "faulty.md").write_text(f"{SHORT}```step\nx = nonsense(1)\n```\n")
    before = set(tmp_path.iterdir())
    status, _, errors = run("site", *words.split())
    assert status == 2
    assert told in errors
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("pyodide.asm.wasm", None, "lacks pyodide.asm.wasm"),
        ("pyodide.asm.wasm", b"<html>", "is damaged"),
        ("pyodide-lock.json", b"[]", "is damaged"),
        (WHEEL, b"PK", "is damaged"),
        (WHEEL, None, "--platform pyemscripten_2026_0_wasm32 --python-version 3.14"),
    ],
)
def test_a_runtime_with_a_bad_piece_says_which(run, runtime, name, content, told):
    (runtime / name).unlink()
    if content:
        (runtime / name).write_bytes(content)
    status, _, errors = run("site", "one.md", "-o", "site", "--runtime", runtime)
    assert status == 2
    assert told in errors
