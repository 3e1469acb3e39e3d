"""The volume curves as Slicer's plot."""

import math
from collections.abc import Sequence

from vtkmodules.vtkCommonCore import vtkDoubleArray

from semiseg.cardiac.labels import LV, RV
from semiseg.faults import Metrics
from semiseg.scene.images import Node
from semiseg.scene.table import add_table, set_columns

_SERIES = (
    ("LV", LV.colour, ""),
    ("RV", RV.colour, ""),
    ("ED, ES", (0, 0, 0), "diamond"),
    ("Edited", (150, 60, 200), "cross"),
)
_X_COLUMN = "Frame"


def add_curves(scene: Node, name: str, frames: int) -> tuple[Node, Node]:
    """The table behind the plot, and the plot."""
    curves = add_table(scene, f"{name} volumes")
    chart = scene.AddNewNodeByClass("vtkMRMLPlotChartNode", f"{name} volume curves")
    chart.SetYAxisTitle("Volume (mL)")
    chart.SetXAxisTitle("Frame")
    chart.SetAxisTitleFontSize(12)
    chart.SetLegendFontSize(12)
    chart.SetXAxisRangeAuto(False)
    chart.SetXAxisRange(-0.5, 1.25 * frames)  # leaves the legend room beside the last frames, often ED
    for name, colour, marker in _SERIES:
        series = scene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", name)
        series.SetPlotType(series.PlotTypeScatter)
        series.SetAndObserveTableNodeID(curves.GetID())
        series.SetXColumnName(_X_COLUMN)
        series.SetYColumnName(name)
        series.SetColor(*(part / 255 for part in colour))
        series.SetMarkerStyle(series.GetMarkerStyleFromString(marker or "circle"))
        series.SetMarkerSize(12 if marker else 5)
        series.SetLineStyle(series.LineStyleNone if marker else series.LineStyleSolid)
        chart.AddAndObservePlotSeriesNodeID(series.GetID())
    return curves, chart


def show_curves(node: Node, metrics: Metrics, edited_frames: Sequence[int]) -> None:
    lv, rv = ([math.nan if ml is None else ml for ml in metrics[f"{side.key}_volume_curve_ml"]] for side in (LV, RV))
    marked = ((metrics["ed_frame"], metrics["es_frame"]), edited_frames)
    marks = [[ml if frame in frames else math.nan for frame, ml in enumerate(lv)] for frames in marked]
    columns = dict(zip((name for name, *_ in _SERIES), (lv, rv, *marks), strict=True))
    set_columns(node, {_X_COLUMN: range(len(lv)), **columns}, vtkDoubleArray)
