"""What SemiSeg's Slicer modules share. Importing it makes `semiseg` and `semiseg_training` importable too.

In a checkout the packages lie in the repository's root and in training/; packaged, all lie side by side.
"""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# At the end of the path, so that nothing here can shadow a package of Slicer's.
sys.path += [str(folder) for folder in (ROOT, ROOT / "training") if folder.is_dir() and str(folder) not in sys.path]
