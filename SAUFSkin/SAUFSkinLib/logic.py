"""The module without its panel. docs/slicer.md shows it in use from Slicer's Python console."""

from functools import partial
from pathlib import Path

import slicer

from semiseg.errors import SemiSegError
from semiseg.imaging.photo import Photo, read_mask, write_mask
from semiseg.imaging.photo_cases import PhotoCase, find_photos
from semiseg.scene.images import Node
from semiseg.scene.lesion.editor import LesionEditor
from semiseg.scene.lesion.sources import photo_from_node, source_nodes
from semiseg.worker import files
from SemiSegLib.job import Job
from SemiSegLib.logic import Logic


class SAUFSkinLogic(Logic[LesionEditor]):
    editor_type = LesionEditor

    def source_nodes(self) -> list[Node]:
        return source_nodes(slicer.mrmlScene)

    def image_from_node(self, node: Node) -> Photo:
        return photo_from_node(node)

    def open_image(self, source: str | Path | PhotoCase) -> Job:
        """The job's result is the new study's editor."""
        case, *others = [source] if isinstance(source, PhotoCase) else find_photos(Path(source).absolute())
        if others:
            raise SemiSegError(f"{source} holds {len(others) + 1} images; name one")
        return self.open("Reading", partial(files.open_photo, case=case))

    def import_mask(self, editor: LesionEditor, path: str | Path) -> None:
        """In place of the contours, as an edit that can be undone."""
        rows, columns = editor.study.shape[2:]
        editor.set_mask(read_mask(path, (rows, columns)))

    def export_mask(self, editor: LesionEditor, path: str | Path) -> None:
        """A PNG of 0 and 255, the size of the upright picture."""
        self.update()
        case = self.origin(editor.study.node).case
        if case and Path(path).exists() and case.path.exists() and case.path.samefile(path):
            raise SemiSegError(f"{path} is the picture itself; give the mask another name")
        write_mask(Path(path), editor.study.result().mask)
        if editor.ruler_mm is None:  # a mask holds no calibration
            self.workspace.kept(editor, editor.changes)
