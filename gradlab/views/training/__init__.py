"""The training screen: loss curves, the fit, and the gradient of each layer."""
