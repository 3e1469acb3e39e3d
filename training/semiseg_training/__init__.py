"""Training and evaluation of SemiSeg's models."""
