"""Each state of control as HTML. A screen's buttons send the actions that its keys do."""

import gradlab.web.screens.stepper  # noqa: F401  The others are loaded when one is first needed.
from gradlab.web.screens.base import view_of

__all__ = ["view_of"]
