"""The application's views, which show one patient at a time."""

import slicer

from semiseg.scene.images import Node, nodes_of, references
from semiseg.scene.study import Study, study_nodes


def slice_view(tag: str = "Red", colour: str = "#F34A33") -> str:
    """For a layout's description."""
    return f"""<view class="vtkMRMLSliceNode" singletontag="{tag}">
      <property name="orientation" action="default">Axial</property>
      <property name="viewlabel" action="default">{tag[0]}</property>
      <property name="viewcolor" action="default">{colour}</property></view>"""


def other_view(kind: str, tag: str) -> str:
    label = f'<property name="viewlabel" action="default">{tag[0]}</property>'
    return f'<view class="vtkMRML{kind}ViewNode" singletontag="{tag}">{label}</view>'


def split(direction: str, *items: tuple[int, str]) -> str:
    """Each item has its share in thousandths."""
    parts = "".join(f'<item splitSize="{size}">{content}</item>' for size, content in items)
    return f'<layout type="{direction}" split="true">{parts}</layout>'


def register_layouts(layouts: dict[int, str]) -> None:
    node = slicer.app.layoutManager().layoutLogic().GetLayoutNode()
    for number, description in layouts.items():
        if not node.IsLayoutDescription(number):
            node.AddLayoutDescription(number, description)


def slice_node(tag: str = "Red") -> Node:
    return slicer.app.layoutManager().sliceWidget(tag).mrmlSliceNode()


def layers_node(tag: str = "Red") -> Node:
    """The node that says which volumes a view shows."""
    return slicer.app.layoutManager().sliceWidget(tag).mrmlSliceCompositeNode()


def show_only(study: Study | None, volume: Node) -> None:
    """A study, or else a volume that is not yet one, or nothing. The studies of both modules make way."""
    for node in study_nodes(slicer.mrmlScene):
        browser, segments = node.GetNodeReference("browser"), node.GetNodeReference("segments")
        shown = bool(study and node is study.node)
        drawings = [browser.GetProxyNode(segments) if browser and segments else segments]
        drawings += references(node, "ruler") + references(node, "hidden")
        for drawing in drawings:
            if drawing and drawing.IsA("vtkMRMLDisplayableNode"):
                drawing.SetDisplayVisibility(shown)
        if browser and not shown:
            browser.SetPlaybackActive(False)
    stop_placing()
    slicer.util.setSliceViewerLayers(background=volume, foreground=None, label=None, fit=not study)
    for kind, role, setter in (("Table", "table", "SetTableNodeID"), ("Plot", "chart", "SetPlotChartNodeID")):
        for view in nodes_of(slicer.mrmlScene, f"vtkMRML{kind}ViewNode"):
            getattr(view, setter)(study.node.GetNodeReferenceID(role) if study else None)


def start_placing(markup: Node) -> None:
    """The next clicks in a view place its points."""
    logic = slicer.app.applicationLogic()
    logic.GetSelectionNode().SetReferenceActivePlaceNodeClassName(markup.GetClassName())
    logic.GetSelectionNode().SetActivePlaceNodeID(markup.GetID())
    logic.GetInteractionNode().SetPlaceModePersistence(False)
    logic.GetInteractionNode().SetCurrentInteractionMode(slicer.vtkMRMLInteractionNode.Place)


def stop_placing() -> None:
    interaction = slicer.app.applicationLogic().GetInteractionNode()
    if interaction.GetCurrentInteractionMode() == interaction.Place:
        interaction.SwitchToViewTransformMode()
