"""Fit a line, with a tape and gradient descent written out by hand."""

import gradlab as gl

gl.seed(0)
x = gl.linspace(-1, 1, 5)
y = 3 * x + 0.5 + gl.random_normal([5], std=0.05)

slope = gl.variable(0.0)
intercept = gl.variable(0.0)

for _ in range(100):
    with gl.Tape() as tape:
        error = slope * x + intercept - y
        loss = gl.mean(error**2)
    d_slope, d_intercept = tape.gradients(loss, [slope, intercept])
    slope.assign_sub(0.2 * d_slope)
    intercept.assign_sub(0.2 * d_intercept)

print(f"y = {slope:.2f} x + {intercept:.2f}, with loss {loss:.4f}")
