"""`gl.compile`: a function's tape, written out as NumPy and run in its place.

function.py decides for each call, tracing.py runs f once, source.py and templates.py write the
code, program.py runs it, and bytecode.py, reach.py, allowed.py and guards.py know for how long it
is true.
"""
