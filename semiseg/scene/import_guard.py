"""Keeping a scene that is opened on top of another from writing into it."""

from semiseg.scene.images import Node, nodes_of
from semiseg.scene.observers import Observers


class ImportGuard:
    """While a scene is imported, its browser still refers to sequences by IDs that the open scene also uses.
    Were it to update then, one patient's contours would replace a frame of the other's. So it is held still."""

    def __init__(self, scene: Node) -> None:
        self._scene = scene
        self._held: dict[Node, int] = {}
        self._observers = Observers()
        self._observers.add(scene, [scene.NodeAddedEvent], self._hold)
        self._observers.add(scene, [scene.EndImportEvent], self._let_go)

    def _hold(self) -> None:
        for browser in nodes_of(self._scene, "vtkMRMLSequenceBrowserNode") if self._scene.IsImporting() else ():
            if browser not in self._held:
                self._held[browser] = browser.StartModify()

    def _let_go(self) -> None:
        while self._held:
            browser, was_held = self._held.popitem()
            if not was_held:  # whoever held it first lets it go, in whichever order the guards are called
                browser.EndModify(False)
