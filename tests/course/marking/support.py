import io
import json
import zipfile

RIGHT = (
    "def dense_backward(upstream, x, w, b):\n"
    "    return upstream @ w.T, x.T @ upstream, upstream.sum(0)\n"
)
WRONG = RIGHT.replace("sum", "mean")


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, each in files.items():
            archive.writestr(name, each)
    return content.getvalue()


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": each} for each in cells]})


def lay_out(folder, files):
    """A name that ends in / is an empty folder."""
    for name, content in files.items():
        path = folder / name
        (path if name.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
        if not name.endswith("/"):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder
