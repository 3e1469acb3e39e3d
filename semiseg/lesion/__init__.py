"""Segmenting and measuring lesions in photographs."""
