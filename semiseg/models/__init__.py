"""The model format and the bundled weights."""
