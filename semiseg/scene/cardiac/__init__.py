"""Cines in a scene."""
