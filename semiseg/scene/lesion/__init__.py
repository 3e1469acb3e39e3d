"""Photographs in a scene."""
