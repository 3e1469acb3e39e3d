"""CardiacSemiSeg's logic and panel."""
