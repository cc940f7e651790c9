"""Optimizers. Backpropagation finds the gradients; these decide how far each variable moves."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import numpy as np

from gradlab.arrays import Array
from gradlab.engine.grad import variables_and_gradients
from gradlab.engine.tensor import Tensor, TensorLike
from gradlab.engine.tensor.convert import as_fraction, as_number, as_tensor_like
from gradlab.engine.tensor.devices import require_one_device
from gradlab.engine.tensor.misspellings import not_in_module
from gradlab.engine.tensor.shapes import require_same_shape
from gradlab.engine.tensor.variable import Variable, variables_named
from gradlab.errors import InvalidTypeError, InvalidValueError

__all__ = ["SGD", "Adam", "Optimizer", "RMSProp", "apply_gradient_descent"]

_Gradients = (
    Iterable[tuple[Variable, TensorLike]] | Mapping[str, TensorLike] | Mapping[Variable, TensorLike]
)

# So that `gradlab train` can change the rate in a script that it knows nothing of.
LIVE_OPTIMIZERS: "WeakSet[Optimizer]" = WeakSet()


class Optimizer:
    """What the optimizers share. The learning rate `lr` may be changed between steps."""

    def __init__(self, lr: float) -> None:
        self.lr = as_number(lr, "The learning rate")
        if not 0 <= self.lr < math.inf:
            raise InvalidValueError(f"The learning rate is from 0 up, and not {self.lr:g}.")
        LIVE_OPTIMIZERS.add(self)

    def minimize(
        self, f: Callable[[], TensorLike], var_list: Iterable[Variable] | None = None
    ) -> Tensor:
        """Take one step down the scalar `f()`, and return its value from before the step.

        Every trainable variable that `f` uses is moved, or only those in `var_list`.
        """
        loss, pairs = variables_and_gradients(f, var_list)
        self._move([(variable, gradient._data) for variable, gradient in pairs])
        return loss

    def apply_gradients(self, gradients: _Gradients) -> None:
        """Take one step, from pairs of (variable, gradient) or the grads of `gl.variable_grads`.

        Frozen variables stay as they are. If any pair does not fit, none is applied.
        """
        pairs = [_checked(*pair) for pair in _pairs(gradients)]
        self._move([(variable, gradient) for variable, gradient in pairs if variable.trainable])

    @np.errstate(all="ignore")
    def _move(self, pairs: list[tuple[Variable, Array]]) -> None:
        for variable, gradient in pairs:
            # The change becomes the new value. The old one may still be on a tape.
            value = self._change(variable, gradient)
            value += variable._data
            variable._replace(value)

    def _change(self, variable: Variable, gradient: Array) -> Array:
        """What to add to the variable, in a new array."""
        raise InvalidTypeError("Optimizer is only a base. Use SGD, RMSProp or Adam.")


class SGD(Optimizer):
    """Gradient descent. With `momentum`, that part of each step carries over into the next."""

    def __init__(self, lr: float, momentum: float = 0) -> None:
        super().__init__(lr)
        self.momentum = as_fraction(momentum, "momentum")
        self._velocities: dict[Variable, Array] = {}

    def _change(self, variable: Variable, gradient: Array) -> Array:
        if self.momentum:
            gradient = self.momentum * self._velocities.get(variable, 0) + gradient
            self._velocities[variable] = gradient
        return -float(self.lr) * gradient


class RMSProp(Optimizer):
    """Divides each gradient by its own recent size, so that every cell moves at a similar pace."""

    def __init__(self, lr: float, decay: float = 0.9, epsilon: float = 1e-8) -> None:
        super().__init__(lr)
        self.decay = as_fraction(decay, "decay")
        self.epsilon = as_number(epsilon, "epsilon")
        self._squares: dict[Variable, Array] = {}

    def _change(self, variable: Variable, gradient: Array) -> Array:
        square = self.decay * self._squares.get(variable, 0) + (1 - self.decay) * gradient**2
        self._squares[variable] = square
        return -float(self.lr) * gradient / (np.sqrt(square) + self.epsilon)


class Adam(Optimizer):
    """RMSProp with momentum, and with both averages corrected for having started at 0."""

    def __init__(
        self, lr: float = 0.001, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-8
    ) -> None:
        super().__init__(lr)
        self.beta1 = as_fraction(beta1, "beta1")
        self.beta2 = as_fraction(beta2, "beta2")
        self.epsilon = as_number(epsilon, "epsilon")
        self._steps: Counter[Variable] = Counter()
        self._buffers: dict[Variable, list[Array]] = {}

    def _change(self, variable: Variable, gradient: Array) -> Array:
        """-lr * mean / (sqrt(mean square) + epsilon), in place: new arrays would be far slower."""
        if variable not in self._buffers:
            self._buffers[variable] = [np.zeros_like(gradient, order="C") for _ in range(2)]
        total, squares = self._buffers[variable]
        step = np.empty_like(total)
        self._steps[variable] += 1
        # Each is a sum whose older terms fade. Dividing by the sum of the weights gives its mean.
        weights = (1 - self.beta1 ** self._steps[variable]) / (1 - self.beta1)
        root_weights = math.sqrt((1 - self.beta2 ** self._steps[variable]) / (1 - self.beta2))
        total *= self.beta1
        total += gradient
        squares *= self.beta2
        squares += np.square(gradient, out=step)
        np.sqrt(squares, out=step)
        step += self.epsilon * root_weights
        np.divide(total, step, out=step)
        step *= -float(self.lr) * root_weights / weights
        return step


def apply_gradient_descent(variable: Variable, alpha: TensorLike, delta: TensorLike) -> Variable:
    """`variable -= alpha * delta`, for one number `alpha`. Returns the variable."""
    variable, gradient = _checked(variable, delta)
    variable._replace(variable._data - as_number(alpha, "alpha") * gradient)
    return variable


def _pairs(gradients: _Gradients) -> list[tuple[Any, Any]]:
    if isinstance(gradients, Mapping):
        known = getattr(gradients, "variables", {})
        return [(known[key] if key in known else _named(key), g) for key, g in gradients.items()]
    pairs = list(gradients)
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise InvalidTypeError(
            "apply_gradients takes zip(variables, gradients), or gl.variable_grads(f).grads."
        )
    if not pairs:
        raise InvalidValueError("apply_gradients got no pairs. A zip can be used only once.")
    return pairs


def _named(key: str | Variable) -> Variable:
    if isinstance(key, Variable):
        return key
    found = variables_named(key)
    if len(found) != 1:
        raise InvalidValueError(
            f"{len(found)} variables are named {key!r}. Pass zip(variables, gradients) instead."
        )
    return found[0]


def _checked(variable: Any, gradient: TensorLike) -> tuple[Variable, Array]:
    if not isinstance(variable, Variable) or variable.dtype.kind != "f":
        raise InvalidTypeError(
            "Only a float gl.variable can be moved, and it comes first in each pair: "
            "zip(variables, gradients)."
        )
    tensor = as_tensor_like(gradient, variable)
    require_one_device(f"The step for {variable.name}", [variable._data, tensor._data])
    advice = "A gradient has the shape of its variable. Are the two lists in the same order?"
    require_same_shape(f"The step for {variable.name}", [variable.shape, tensor.shape], advice)
    return variable, tensor._data.astype(variable.dtype, copy=False)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        raise not_in_module(__name__, name, __all__)
