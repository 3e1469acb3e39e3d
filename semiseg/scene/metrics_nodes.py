"""The metrics as Slicer's table and plot."""

import math
from collections.abc import Sequence

from vtkmodules.vtkCommonCore import vtkDoubleArray, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkTable

from semiseg.cardiac.labels import LV, RV
from semiseg.cardiac.measure import Metrics, warning_texts
from semiseg.report.table import HEADINGS, table_rows
from semiseg.scene.images import Node

_SERIES = (
    ("LV", LV.colour, ""),
    ("RV", RV.colour, ""),
    ("ED, ES", (0, 0, 0), "diamond"),
    ("Edited", (150, 60, 200), "cross"),
)
_X_COLUMN = "Frame"


def add_metrics_nodes(scene: Node, name: str, frames: int) -> tuple[Node, Node, Node]:
    """The table of metrics, the table behind the plot, and the plot."""
    table, curves = (scene.AddNewNodeByClass("vtkMRMLTableNode", f"{name} {what}") for what in ("metrics", "volumes"))
    for node in (table, curves):
        node.SetLocked(True)
        node.SetUseColumnTitleAsColumnHeader(True)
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
    return table, curves, chart


def show_table(node: Node, metrics: Metrics) -> None:
    """The values are text, so that an unknown one can never show as 0."""
    started = metrics["model"] or metrics["edited"]
    notes = [("Warning", text) for text in warning_texts(metrics)] if started else [("Not segmented yet", "")]
    notes += [("Note", "A synthetic phantom, not a patient.")] if metrics["synthetic"] else []
    notes += [("Note", metrics["notice"]), ("Note", "Only SemiSeg updates this table after an edit.")]
    rows = [*table_rows(metrics), *((kind, "", "", text) for kind, text in notes)]
    _set_columns(node, dict(zip(HEADINGS, zip(*rows, strict=True), strict=True)), vtkStringArray)


def show_curves(node: Node, metrics: Metrics, edited_frames: Sequence[int]) -> None:
    lv, rv = ([math.nan if ml is None else ml for ml in metrics[f"{side.key}_volume_curve_ml"]] for side in (LV, RV))
    marked = ((metrics["ed_frame"], metrics["es_frame"]), edited_frames)
    marks = [[ml if frame in frames else math.nan for frame, ml in enumerate(lv)] for frames in marked]
    columns = dict(zip((name for name, *_ in _SERIES), (lv, rv, *marks), strict=True))
    _set_columns(node, {_X_COLUMN: range(len(lv)), **columns}, vtkDoubleArray)


def show_problem(table: Node, curves: Node, problem: str) -> None:
    """In place of numbers that no longer follow the segments. Either node may be gone."""
    if table and (not table.GetNumberOfRows() or table.GetCellText(0, 0) != problem):
        _set_columns(table, {"Not measured": [problem]}, vtkStringArray)
    if curves and curves.GetNumberOfRows():
        curves.GetTable().SetNumberOfRows(0)
        curves.Modified()


def _set_columns(node: Node, columns: dict[str, Sequence[object]], kind: type) -> None:
    table = vtkTable()
    for name, values in columns.items():
        column = kind()
        column.SetName(name)
        for value in values:
            column.InsertNextValue(value)
        table.AddColumn(column)
    node.GetTable().DeepCopy(table)  # in place: a plot keeps the table that it was first given
    node.Modified()
