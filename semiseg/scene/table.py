"""The metrics as Slicer's table."""

from collections.abc import Sequence
from typing import Any

from vtkmodules.vtkCommonCore import vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkTable

from semiseg.faults import warning_texts
from semiseg.scene.images import Node


def add_table(scene: Node, name: str) -> Node:
    node = scene.AddNewNodeByClass("vtkMRMLTableNode", name)
    node.SetLocked(True)
    node.SetUseColumnTitleAsColumnHeader(True)
    return node


def show_table(
    node: Node,
    headings: Sequence[str],
    rows: Sequence[Sequence[str]],
    metrics: dict[str, Any],
    remarks: Sequence[str] = (),
) -> None:
    """The values are text, so that an unknown one can never show as 0."""
    started = metrics["model"] or metrics["edited"]
    notes = [("Warning", text) for text in warning_texts(metrics)] if started else [("Not segmented yet", "")]
    notes += [
        ("Note", text) for text in (*remarks, metrics["notice"], "Only SemiSeg updates this table after an edit.")
    ]
    rows = [*rows, *((kind, *[""] * (len(headings) - 2), text) for kind, text in notes)]
    set_columns(node, dict(zip(headings, zip(*rows, strict=True), strict=True)), vtkStringArray)


def show_problem(table: Node, curves: Node, problem: str) -> None:
    """In place of numbers that no longer follow the segments. Either node may be missing."""
    if table and (not table.GetNumberOfRows() or table.GetCellText(0, 0) != problem):
        set_columns(table, {"Not measured": [problem]}, vtkStringArray)
    if curves and curves.GetNumberOfRows():
        curves.GetTable().SetNumberOfRows(0)
        curves.Modified()


def set_columns(node: Node, columns: dict[str, Sequence[object]], kind: type) -> None:
    table = vtkTable()
    for name, values in columns.items():
        column = kind()
        column.SetName(name)
        for value in values:
            column.InsertNextValue(value)
        table.AddColumn(column)
    node.GetTable().DeepCopy(table)  # in place: a plot keeps the table that it was first given
    node.Modified()
