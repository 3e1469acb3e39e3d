"""The metrics as Slicer's table and plot."""

import math
from collections.abc import Sequence

from vtkmodules.vtkCommonCore import vtkDoubleArray, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkTable

from semiseg.cardiac.labels import LV, RV
from semiseg.cardiac.measure import Metrics
from semiseg.report.table import HEADINGS, table_rows
from semiseg.scene.images import Node

_PLOTTED = (LV, RV)
_X_COLUMN = "Frame"


def add_metrics_nodes(scene: Node, name: str) -> tuple[Node, Node, Node]:
    """The table of metrics, the table behind the plot, and the plot."""
    table, curves = (scene.AddNewNodeByClass("vtkMRMLTableNode", f"{name} {what}") for what in ("metrics", "volumes"))
    for node in (table, curves):
        node.SetLocked(True)
        node.SetUseColumnTitleAsColumnHeader(True)
    chart = scene.AddNewNodeByClass("vtkMRMLPlotChartNode", f"{name} volume curves")
    chart.SetYAxisTitle("Volume (mL)")
    chart.SetXAxisTitle("Frame")
    chart.SetAxisTitleFontSize(12)
    for structure in _PLOTTED:
        series = scene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", structure.key.upper())
        series.SetPlotType(series.PlotTypeScatter)
        series.SetAndObserveTableNodeID(curves.GetID())
        series.SetXColumnName(_X_COLUMN)
        series.SetYColumnName(structure.name)
        series.SetColor(*(part / 255 for part in structure.colour))
        series.SetMarkerSize(5)
        chart.AddAndObservePlotSeriesNodeID(series.GetID())
    return table, curves, chart


def show_table(node: Node, metrics: Metrics) -> None:
    """The values are text, so that an unknown one can never show as 0."""
    notes = [("Warning", warning) for warning in metrics["warnings"]]
    notes += [("Note", "A synthetic phantom, not a patient.")] if metrics["synthetic"] else []
    notes += [("Note", metrics["notice"]), ("Note", "Only SemiSeg updates this table after an edit.")]
    rows = [*table_rows(metrics), *((kind, "", "", text) for kind, text in notes)]
    _set_columns(node, dict(zip(HEADINGS, zip(*rows, strict=True), strict=True)), vtkStringArray)


def show_curves(node: Node, metrics: Metrics) -> None:
    curves = {s.name: [math.nan if v is None else v for v in metrics[f"{s.key}_volume_curve_ml"]] for s in _PLOTTED}
    _set_columns(node, {_X_COLUMN: range(len(curves[LV.name])), **curves}, vtkDoubleArray)


def _set_columns(node: Node, columns: dict[str, Sequence[object]], kind: type) -> None:
    table = vtkTable()
    for name, values in columns.items():
        column = kind()
        column.SetName(name)
        for value in values:
            column.InsertNextValue(value)
        table.AddColumn(column)
    node.SetAndObserveTable(table)
