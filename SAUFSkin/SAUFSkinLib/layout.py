"""The views of one photograph: the picture, and its table."""

import slicer

from semiseg.scene.lesion.study import LesionStudy
from semiseg.scene.lesion.views import show_upright
from SemiSegLib.views import other_view, register_layouts, show_only, slice_node, slice_view, split

_LAYOUT_ID = 7343
LAYOUTS = {_LAYOUT_ID: split("vertical", (730, slice_view()), (270, other_view("Table", "TableView1")))}


def show_study(study: LesionStudy) -> None:
    register_layouts(LAYOUTS)
    slicer.app.layoutManager().setLayout(_LAYOUT_ID)
    show_only(study, study.volume)
    show_upright(slice_node(), study)
