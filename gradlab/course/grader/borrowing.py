"""Noticing that a call takes its gradient from a library. Plain arithmetic may come from one."""

import sys
import threading
from collections.abc import Container, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any

from gradlab.course.grader.limits import loader_at

LIBRARIES = {
    "autograd": "autograd",
    "gradlab": "gradlab",
    "jax": "JAX",
    "micrograd": "micrograd",
    "tensorflow": "TensorFlow",
    "tinygrad": "tinygrad",
    "torch": "PyTorch",
}

# What libraries call the functions that differentiate.
_DIFFERENTIATING = {
    *("backward", "backward_pass", "_engine_run_backward", "backpropagate"),
    *("grad", "grad_f", "grads", "gradient", "gradients", "elementwise_grad"),
    *("value_and_grad", "value_and_grad_f", "jacobian", "jacfun", "batch_jacobian", "hessian"),
    *("vjp", "_vjp", "make_vjp", "jvp", "_jvp", "make_jvp", "linearize", "make_dual"),
    *("approx_derivative", "_eval_derivative"),
}
# Modules that do nothing else. gradlab's course holds the solutions.
_WHOLE_MODULES = ("gradlab.analysis.", "gradlab.course.", "torch.nn.grad.")


@contextmanager
def watching_for_libraries(own_modules: Container[str]) -> Iterator[list[str]]:
    """Gives a list, which fills with the libraries that work out a gradient meanwhile."""
    found: list[str] = []

    def hear(frame: FrameType, event: str, called: Any) -> None:
        if event == "call":
            module = str(frame.f_globals.get("__name__"))
            is_gradient = _differentiates(module, frame.f_code)
        elif event == "c_call":
            module = str(called.__module__)
            is_gradient = module.startswith("torch") and "backward" in called.__name__
        else:
            return
        if is_gradient and _is_library(module, own_modules) and not loader_at(frame):
            package = module.partition(".")[0]
            found.append(LIBRARIES.get(package, package))

    threading.setprofile(hear)
    sys.setprofile(hear)
    try:
        yield found
    finally:
        sys.setprofile(None)
        threading.setprofile(None)


def _differentiates(module: str, code: CodeType) -> bool:
    if module.startswith("gradlab.course.grader."):
        return False
    if code.co_name in _DIFFERENTIATING or f"{module}.".startswith(_WHOLE_MODULES):
        return True
    # Each of gradlab's rules takes `upstream` first, and can be called with no tape.
    return module.startswith("gradlab.") and (
        code.co_varnames[:1] == ("upstream",) or code.co_name == "sum_to_shape"
    )


def _is_library(module: str, own_modules: Container[str]) -> bool:
    """A learner's autograd.py is their own engine. A whole package of that name is a copy."""
    package, dot, _ = module.partition(".")
    if module in own_modules:
        return bool(dot) and package in LIBRARIES
    return module in sys.modules and package not in ("numpy", *sys.stdlib_module_names)
