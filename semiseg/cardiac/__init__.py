"""Segment, measure and check short-axis cines."""
