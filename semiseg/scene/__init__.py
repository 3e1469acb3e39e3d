"""MRML nodes to and from the engine's types. It runs on slicer-core and in the desktop, and never imports Qt."""

from semiseg.errors import SemiSegError


def require_slicer() -> None:
    try:
        from slicer import vtkMRMLScene  # noqa: F401  (an unrelated package is also called slicer)
    except ImportError as error:
        raise SemiSegError(
            f"a scene needs Slicer's libraries ({error}); in SemiSeg's folder, run: pip install \".[scene]\""
        ) from error
