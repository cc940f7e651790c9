"""Tell two interlocking half-moons apart, with a small multilayer perceptron."""

import numpy as np

import gradlab as gl

gl.seed(0)
rng = np.random.default_rng(0)


def moons(count):
    labels, angles = rng.integers(0, 2, count), rng.uniform(0, np.pi, count)
    upper = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    points = np.where(labels[:, None], [1, 0.5] - upper, upper)
    return gl.tensor(points + rng.normal(0, 0.1, points.shape), dtype="float32"), labels


points, labels = moons(200)
model = gl.nn.Sequential(gl.nn.Dense(2, 16), gl.tanh, gl.nn.Dense(16, 2))
optimizer = gl.optim.Adam(0.05)


def batch_loss():
    logits = model(points)
    return gl.nn.cross_entropy(logits, labels)


for _ in range(200):
    loss = optimizer.minimize(batch_loss)

new_points, new_labels = moons(500)
accuracy = gl.mean(gl.argmax(model(new_points), axis=1) == new_labels)
print(f"loss {loss:.4f}, accuracy on new points {accuracy:.1%}")
