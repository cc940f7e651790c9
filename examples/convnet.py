"""Tell which way a short stroke runs, wherever it is in a noisy 8 by 8 image."""

import numpy as np

import gradlab as gl

gl.seed(0)
rng = np.random.default_rng(0)
DIRECTIONS = np.array([[0, 1], [1, 0], [1, 1], [1, -1]])


def strokes(count):
    labels = rng.integers(0, len(DIRECTIONS), count)
    images = rng.normal(0, 0.15, (count, 8, 8, 1)).astype("float32")
    middles = rng.integers(1, 7, (count, 2))
    for along in (-1, 0, 1):
        rows, columns = (middles + along * DIRECTIONS[labels]).T
        images[np.arange(count), rows, columns] += 1
    return images, labels


class ConvNet(gl.nn.Module):
    def __init__(self):
        self.look = gl.nn.Conv2D(1, 8, 3)
        self.decide = gl.nn.Dense(8, len(DIRECTIONS))

    def forward(self, images):
        features = gl.relu(self.look(images))
        strongest = gl.max_pool(features, 6)
        return self.decide(strongest.reshape(len(images), 8))


model = ConvNet()
optimizer = gl.optim.Adam(0.03)


def batch_loss():
    images, labels = strokes(32)
    logits = model(images)
    return gl.nn.cross_entropy(logits, labels)


for _ in range(150):
    loss = optimizer.minimize(batch_loss)

new_images, new_labels = strokes(500)
accuracy = gl.mean(gl.argmax(model(new_images), axis=1) == new_labels)
print(f"loss {loss:.4f}, accuracy on new images {accuracy:.1%}")
