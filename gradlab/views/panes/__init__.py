"""The panes around the stage. Each draws on a canvas of the size that the layout gives it."""
