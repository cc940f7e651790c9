"""The terminal UI: layout, keys and timers. What is on the screen comes from the views."""
