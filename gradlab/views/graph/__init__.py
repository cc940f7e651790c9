"""The graph view: boxes and arrows, with values above the wires and gradients below."""
