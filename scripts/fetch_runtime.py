"""Fetch what `gradlab site --runtime FOLDER` needs, with npm and pip: fetch_runtime.py FOLDER."""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from gradlab.publish.site.runtime import FILES, VERSION

NUMPY = ["numpy==2.6.0", "--platform", "pyemscripten_2026_0_wasm32", "--python-version", "3.14"]


def fetch(folder: Path) -> None:
    if not (npm := shutil.which("npm")):
        sys.exit("This needs npm, which comes with Node.js. On Debian: sudo apt install npm")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.check_call([npm, "pack", "--silent", f"pyodide@{VERSION}"], cwd=scratch)
        with tarfile.open(Path(scratch, f"pyodide-{VERSION}.tgz")) as package:
            for name in FILES.values():
                (folder / name).write_bytes(package.extractfile(f"package/{name}").read())
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.check_call([*pip, "download", *NUMPY, "--no-deps", "--dest", str(folder)])


if __name__ == "__main__":
    try:
        fetch(Path(sys.argv[1]))
    except subprocess.CalledProcessError:
        sys.exit("The runtime was not fetched. Mend what is reported above, then try again.")
