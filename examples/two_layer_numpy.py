"""A two-layer network in NumPy's own functions. Step it: gradlab step two_layer_numpy.py"""

import numpy as np

import gradlab as gl

X = np.array([[1.0, 2.0], [0.5, -1.0], [-1.5, 0.5], [2.0, 1.0]])
targets = np.array([[1.0], [0.0], [0.0], [1.0]])


def relu(z):
    return np.maximum(z, 0)


def network_loss(W1, b1, W2, b2):
    hidden = relu(X @ W1 + b1)
    guess = hidden @ W2 + b2
    error = guess - targets
    return np.mean(error * error)


weights = [
    np.array([[0.5, -1.0, 1.0], [1.0, 0.5, -0.5]]),
    np.array([0.5, 0.5, 0.5]),
    np.array([[1.0], [-0.5], [0.5]]),
    np.array([0.5]),
]
for step in range(50):
    loss, gradients = gl.value_and_grads(network_loss)(weights)
    weights = [w - 0.05 * dw.numpy() for w, dw in zip(weights, gradients, strict=True)]
    if step % 10 == 0:
        print(f"step {step:2}  loss {loss:.4f}")
