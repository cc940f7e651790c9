"""One small function for each mistake. Importing these files enters them in the registry."""

from gradlab.doctor.checks import floats, learning, shapes, wiring

__all__ = ["floats", "learning", "shapes", "wiring"]
