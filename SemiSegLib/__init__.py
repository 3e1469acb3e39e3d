"""What SemiSeg's Slicer modules share. Importing it makes `semiseg` and `semiseg_training` importable too.

In a checkout the packages lie in the repository's root and in training/; packaged, all lie side by side.
"""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# First on the path, so that a copy of semiseg installed by pip never meets this version's panel.
sys.path[:0] = [str(folder) for folder in (ROOT, ROOT / "training") if folder.is_dir()]
