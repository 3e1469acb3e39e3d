"""Semi-supervised segmentation of cine MRI and lesion photographs. docs/commands.md describes these names.

They load on first use, so that Slicer's window can import the package without torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from semiseg.api import measure_labels, segment_cine, segment_lesion
    from semiseg.cardiac.model import load_cardiac_model
    from semiseg.errors import SemiSegError
    from semiseg.imaging.photo import read_photo
    from semiseg.imaging.read import read_cine
    from semiseg.lesion.model import load_lesion_model

__version__ = "0.3.0"
__all__ = [
    "SemiSegError",
    "load_cardiac_model",
    "load_lesion_model",
    "measure_labels",
    "read_cine",
    "read_photo",
    "segment_cine",
    "segment_lesion",
]

_HOMES = {
    "SemiSegError": "errors",
    "load_cardiac_model": "cardiac.model",
    "load_lesion_model": "lesion.model",
    "measure_labels": "api",
    "read_cine": "imaging.read",
    "read_photo": "imaging.photo",
    "segment_cine": "api",
    "segment_lesion": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'semiseg' has no attribute {name!r}")
    return getattr(import_module(f"semiseg.{_HOMES[name]}"), name)
