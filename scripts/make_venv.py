"""Make the virtual environment behind the Makefile: make_venv.py FOLDER [EXTRA].

Any Python 3 must be able to run this far enough to say that it is too old.
"""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

OLDEST_PYTHON = (3, 11)


def check_python() -> None:
    version = ".".join(map(str, sys.version_info[:2]))
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(
            "gradlab needs Python 3.11 or newer, and this is " + version + ". "
            "Name a newer one, as in: make run PYTHON=python3.12"
        )
    if not all(importlib.util.find_spec(module) for module in ("venv", "ensurepip")):
        package = "python" + version + "-venv"
        sys.exit(
            "This Python cannot make a virtual environment: the package " + package + " is "
            "missing.\nOn Debian or Ubuntu, run: sudo apt install " + package
        )


def set_up(folder: Path, extras: str) -> None:
    python = folder / "bin" / "python"
    is_new = not python.exists()
    try:
        if is_new:
            check_python()
            subprocess.check_call([sys.executable, "-m", "venv", str(folder)])
        print("Installing into " + str(folder) + " ...", file=sys.stderr)
        pip = [str(python), "-m", "pip", "--quiet", "--disable-pip-version-check"]
        subprocess.check_call([*pip, "install", "--editable", "." + extras], stdout=sys.stderr)
    except (subprocess.CalledProcessError, KeyboardInterrupt):
        if is_new:
            shutil.rmtree(str(folder), ignore_errors=True)
        sys.exit("The setup did not finish. Mend what is reported above, then run make again.")


if __name__ == "__main__":
    set_up(Path(sys.argv[1]), "".join("[" + extra + "]" for extra in sys.argv[2:]))
