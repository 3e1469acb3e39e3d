"""The output folder: a folder for each case, written whole or not at all, and never over a person's work."""

import hashlib
import shutil
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from semiseg.cardiac.result import SCENE_FILE, CardiacResult
from semiseg.errors import SemiSegError, about
from semiseg.files import read_json, replacing, write_json
from semiseg.imaging.cases import RESULT_MARKER, Case

SceneWriter = Callable[[CardiacResult, Path], None]

SUMMARY_FILE = "summary.csv"
_SYSTEM_FILES = (".DS_Store", "Thumbs.db", "desktop.ini")


def scene_writer() -> SceneWriter:
    try:
        from slicer import vtkMRMLScene  # noqa: F401  (an unrelated package is also called slicer)
    except ImportError as error:
        raise SemiSegError(
            "a scene needs Slicer's libraries; in SemiSeg's folder, run: pip install \".[scene]\""
        ) from error
    from semiseg.scene.bundle import write_scene

    return write_scene


def result_folders(output: Path) -> dict[str, str]:
    """The name of each result that `output` holds, with its case's key."""
    markers = [path for path in sorted(output.glob(f"*/{RESULT_MARKER}")) if not path.parent.name.startswith(".")]
    return {path.parent.name: str(_record(path.parent).get("key")) for path in markers}


def name_cases(cases: Sequence[Case], output: Path) -> dict[str, Case]:
    """A case keeps the name that it has in `output`. A new one whose name is taken gets a suffix of its own."""
    existing = result_folders(output)
    by_key = {key: name for name, key in existing.items()}
    distinct = {case.key: case for case in cases}
    # Windows and macOS do not tell capitals apart.
    claims = Counter(name.casefold() for name in [*existing, SUMMARY_FILE])
    claims.update(case.name.casefold() for key, case in distinct.items() if key not in by_key)
    return {
        by_key.get(key) or (case.name if claims[case.name.casefold()] == 1 else f"{case.name}-{key[:8]}"): case
        for key, case in distinct.items()
    }


def check_replaceable(folder: Path) -> None:
    if not folder.exists():
        return
    with about(folder):
        written = _record(folder).get("files", {})
        for path in sorted(folder.iterdir()):
            ours = path.name in (RESULT_MARKER, *_SYSTEM_FILES) or (
                path.is_file() and written.get(path.name) == _digest(path)
            )
            if not ours:
                raise SemiSegError(f"{path.name} there is not as SemiSeg wrote it; move it, or name another output")


def write_result(folder: Path, result: CardiacResult, *, key: str = "", write_scene: SceneWriter | None = None) -> None:
    check_replaceable(folder)
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    former = folder.with_name(f".former-{uuid.uuid4().hex[:8]}")
    with replacing(folder) as partial:
        partial.mkdir()
        result.write(partial)
        if write_scene:
            write_scene(result, partial / SCENE_FILE)
        files = {path.name: _digest(path) for path in sorted(partial.iterdir())}
        write_json(partial / RESULT_MARKER, {"key": key, "files": files})
        if folder.exists():
            folder.rename(former)
    shutil.rmtree(former, ignore_errors=True)


def _record(folder: Path) -> dict[str, dict[str, str]]:
    try:
        return dict(read_json(folder / RESULT_MARKER))
    except (OSError, ValueError, TypeError):
        return {}  # then nothing in the folder counts as ours


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
