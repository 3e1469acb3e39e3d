"""The views of one study: its short axis, its long axes, its surfaces, its curves and its table."""

import numpy as np
import slicer

from semiseg.imaging.geometry import LPS_TO_RAS
from semiseg.scene.cardiac.study import CardiacStudy
from semiseg.scene.cardiac.views import heart_centre_lps, show_long_axis, show_short_axis, towards_base_lps
from semiseg.scene.images import nodes_of
from SemiSegLib.views import layers_node, other_view, register_layouts, show_only, slice_node, slice_view, split

_FIRST_LAYOUT_ID = 7344
_CAMERA_DISTANCE_MM = 330
_SIDE_VIEWS = {"Yellow": "#EDD54C", "Green": "#6EB04B", "Slice4": "#8C8C8C"}


def _layout(long_axes: int) -> str:
    sides = [(1000 // long_axes, slice_view(*view)) for view in list(_SIDE_VIEWS.items())[:long_axes]]
    plot, table, surfaces = other_view("Plot", "PlotView1"), other_view("Table", "TableView1"), other_view("", "1")
    left = (700, slice_view()), (300, split("horizontal", *sides) if sides else plot)
    right = [(450, table), (280, plot), (270, surfaces)] if sides else [(600, table), (400, surfaces)]
    return split("horizontal", (570, split("vertical", *left)), (430, split("vertical", *right)))


LAYOUTS = {_FIRST_LAYOUT_ID + count: _layout(count) for count in range(len(_SIDE_VIEWS) + 1)}


def show_study(study: CardiacStudy) -> None:
    """On the heart, in its short axis."""
    sides = dict(zip(_SIDE_VIEWS, study.long_axes, strict=False))
    register_layouts(LAYOUTS)
    slicer.app.layoutManager().setLayout(_FIRST_LAYOUT_ID + len(sides))
    slicer.modules.sequences.setToolBarActiveBrowserNode(study.part("browser"))
    show_only(study, study.volume)
    study.plot_all()
    show_short_axis(slice_node(), study)
    for other in nodes_of(slicer.mrmlScene, "vtkMRMLSliceNode"):
        if other is not slice_node():  # or the editor warns that the views are askew
            other.RotateToVolumePlane(study.volume)
    for tag, volume in sides.items():
        layers_node(tag).SetBackgroundVolumeID(volume.GetID())
        show_long_axis(slice_node(tag), study, volume)
    # In the long axes, a line shows which slice is being read.
    for display in nodes_of(slicer.mrmlScene, "vtkMRMLSliceDisplayNode"):
        display.SetIntersectingSlicesVisibility(bool(sides))
    _aim_camera(study)


def _aim_camera(study: CardiacStudy) -> None:
    view = slicer.app.layoutManager().threeDWidget(0).mrmlViewNode()
    view.SetBoxVisible(False)
    view.SetAxisLabelsVisible(False)
    to_ras = slicer.util.arrayFromVTKMatrix(slice_node().GetSliceToRAS())
    centre = LPS_TO_RAS[:3, :3] @ heart_centre_lps(study)
    up = LPS_TO_RAS[:3, :3] @ towards_base_lps(study)
    direction = to_ras[:3, 1] + 0.3 * up
    camera = slicer.modules.cameras.logic().GetViewActiveCameraNode(view)
    camera.SetFocalPoint(centre)
    camera.SetPosition(centre + _CAMERA_DISTANCE_MM * direction / np.linalg.norm(direction))
    camera.SetViewUp(up)
    camera.GetCamera().OrthogonalizeViewUp()
    camera.ResetClippingRange()
