"""The views of one study: its short axis, its surfaces, its curves and its table."""

import numpy as np
import slicer

from semiseg.imaging.geometry import LPS_TO_RAS
from semiseg.scene.images import Node, nodes_of
from semiseg.scene.study import Study, study_nodes
from semiseg.scene.views import heart_centre_lps, show_short_axis, towards_base_lps

LAYOUT_ID = 7341
_CAMERA_DISTANCE_MM = 330
_LAYOUT = """
<layout type="horizontal" split="true">
  <item splitSize="570"><layout type="vertical" split="true">
    <item splitSize="700"><view class="vtkMRMLSliceNode" singletontag="Red">
      <property name="orientation" action="default">Axial</property>
      <property name="viewlabel" action="default">R</property>
      <property name="viewcolor" action="default">#F34A33</property>
    </view></item>
    <item splitSize="300"><view class="vtkMRMLPlotViewNode" singletontag="PlotView1">
      <property name="viewlabel" action="default">P</property>
    </view></item>
  </layout></item>
  <item splitSize="430"><layout type="vertical" split="true">
    <item splitSize="600"><view class="vtkMRMLTableViewNode" singletontag="TableView1">
      <property name="viewlabel" action="default">T</property>
    </view></item>
    <item splitSize="400"><view class="vtkMRMLViewNode" singletontag="1">
      <property name="viewlabel" action="default">1</property>
    </view></item>
  </layout></item>
</layout>"""


def register_layout() -> None:
    node = slicer.app.layoutManager().layoutLogic().GetLayoutNode()
    if not node.IsLayoutDescription(LAYOUT_ID):
        node.AddLayoutDescription(LAYOUT_ID, _LAYOUT)


def slice_node() -> Node:
    return slicer.app.layoutManager().sliceWidget("Red").mrmlSliceNode()


def background_node() -> Node:
    """The node that says which volume the main view shows."""
    return slicer.app.layoutManager().sliceWidget("Red").mrmlSliceCompositeNode()


def show_only(study: Study | None, volume: Node) -> None:
    """One patient at a time in every view: a study, or else a volume that is not yet one, or nothing."""
    for node in study_nodes(slicer.mrmlScene):
        browser, segments = node.GetNodeReference("browser"), node.GetNodeReference("segments")
        shown = bool(study and node is study.node)
        if browser and segments and (segmentation := browser.GetProxyNode(segments)):
            segmentation.SetDisplayVisibility(shown)
        if browser and not shown:
            browser.SetPlaybackActive(False)
    if study:
        register_layout()
        slicer.app.layoutManager().setLayout(LAYOUT_ID)
        slicer.modules.sequences.setToolBarActiveBrowserNode(study.part("browser"))
    slicer.util.setSliceViewerLayers(background=volume, foreground=None, label=None, fit=not study)
    for kind, role, setter in (("Table", "table", "SetTableNodeID"), ("Plot", "chart", "SetPlotChartNodeID")):
        for view in nodes_of(slicer.mrmlScene, f"vtkMRML{kind}ViewNode"):
            getattr(view, setter)(None)  # a plot that came with a scene lacks its first series until it is set anew
            getattr(view, setter)(study.node.GetNodeReferenceID(role) if study else None)


def aim_views(study: Study) -> None:
    """Back to the short axis, on the heart."""
    show_short_axis(slice_node(), study)
    for other in nodes_of(slicer.mrmlScene, "vtkMRMLSliceNode"):
        if other is not slice_node():  # or the editor warns that the views are askew
            other.RotateToVolumePlane(study.volume)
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
