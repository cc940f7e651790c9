"""The static site: pages drawn ahead, and the Python that takes them over in the browser."""
