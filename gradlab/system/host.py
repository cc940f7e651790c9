"""What the machine under Python offers."""

import sys

# Pyodide has neither processes nor threads. Read this as `host.HAS_PROCESSES`: tests set it.
HAS_PROCESSES = sys.platform != "emscripten"
