"""MRML nodes to and from the engine's types. It runs on slicer-core and in the desktop, and never imports Qt."""
