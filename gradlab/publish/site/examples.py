"""The programs that the playground offers."""

from gradlab.control.stepper import StepperState
from gradlab.trace.steps import Steps
from gradlab.web.playground import playground

EXAMPLES = {
    "Fan-out": "x = 3\ny = x*x + x\n",
    "Broadcast": "x = [[1, 2, 3], [4, 5, 6]]\nb = [1, 0, -1]\nz = x + b\nloss = sum(z * z)\n",
    "NumPy slip": """\
import numpy as np

X = np.array([[1.0, 2.0], [3.0, -1.0], [0.5, 0.0]])
y = np.array([[1.0], [0.0], [1.0]])
W = np.array([[0.2], [-0.3]])

for step in range(3):
    h = np.tanh(X @ W)
    loss = np.sum((h - y) ** 2)
    dh = 2 * (h - y)
    dz = dh * (1 - h)
    dW = X.T @ dz
    W -= 0.1 * dW
""",
}


def steps_of(example: str) -> Steps:
    stepper = playground(example).session.front
    assert isinstance(stepper, StepperState)
    return stepper.steps
