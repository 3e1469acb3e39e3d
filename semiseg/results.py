"""The output folder: a folder for each case, written whole or not at all, and never over a person's work."""

import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from semiseg.errors import SemiSegError, about, first_line
from semiseg.files import PARTIAL_PREFIX, file_digest, read_json, replacing, unused_path, write_json
from semiseg.imaging.cases import RESULT_MARKER
from semiseg.imaging.geometry import Array

METRICS_FILE = "metrics.json"
SCENE_FILE = "scene.mrb"
DRAWN_FILE = "model-labels.npz"  # in an edited result: what the model drew
_FORMER_PREFIX = ".former-"
_SYSTEM_FILES = (".DS_Store", "Thumbs.db", "desktop.ini")


class Result(Protocol):
    @property
    def metrics(self) -> dict[str, Any]: ...


Writer = Callable[[Path], None]  # fills an empty folder
SceneWriter = Callable[[Any, Path], None]  # given a task's result


@dataclass(frozen=True, kw_only=True)
class Record:
    """What a result was made from, and which files SemiSeg wrote. It holds no name or path."""

    format_version: int = 1
    task: str = ""
    key: str = ""  # the case's
    settings: dict[str, Any] = field(default_factory=dict)
    source_stamp: str = ""
    source_digest: str = ""
    edited: bool = False  # by a person, through SemiSeg
    files: dict[str, list[Any]] = field(default_factory=dict)  # size, time of change, digest


def read_record(folder: Path) -> Record:
    try:
        return Record(**read_json(folder / RESULT_MARKER))
    except (OSError, ValueError, TypeError):
        return Record()  # then nothing in the folder counts as ours


def read_drawn(folder: Path, shape: tuple[int, ...]) -> Array | None:
    """What the model drew, if the result keeps it. `shape` is its labels': (frame, slice, row, column)."""
    if not (folder / DRAWN_FILE).exists():
        return None
    try:
        with (folder / DRAWN_FILE).open("rb") as file, np.load(file) as stored:
            drawn: Array = stored["labels"]
    except Exception as error:  # numpy lets the errors of zipfile and zlib through
        raise SemiSegError(f"{DRAWN_FILE} is damaged ({first_line(error)}); restore or remove it") from error
    if drawn.shape != shape:
        raise SemiSegError(f"{DRAWN_FILE} is of another size than the labels; restore or remove it")
    return drawn


def result_folders(output: Path) -> Iterator[Path]:
    for name in sorted(os.listdir(output)) if output.is_dir() else ():
        if not name.startswith(".") and os.path.exists(output / name / RESULT_MARKER):
            yield output / name


def check_task(output: Path, task: str) -> None:
    for folder in result_folders(output):
        if (other := read_record(folder).task) not in ("", task):
            raise SemiSegError(f"{output} holds {other} results, such as {folder.name}; name another output")


def persons_files(folder: Path, record: Record, *, trust_times: bool = False) -> list[Path]:
    """What was added or changed since SemiSeg wrote the folder. Times suffice unless something is to be deleted."""

    def ours(path: Path) -> bool:
        if path.name not in record.files or not path.is_file():
            return path.name in (RESULT_MARKER, *_SYSTEM_FILES)
        *stamp, digest = record.files[path.name]
        return (trust_times and stamp == _stamp(path)) or digest == file_digest(path)

    return [path for path in sorted(folder.iterdir()) if not ours(path)]


def check_replaceable(folder: Path, task: str) -> None:
    if not folder.exists():
        return
    with about(folder):
        record = read_record(folder)
        if record.task not in ("", task):
            raise SemiSegError(f"it holds a {record.task} result; name another output")
        if record.edited:
            raise SemiSegError("a person edited the result there; move it, or name another output")
        if changed := persons_files(folder, record):
            raise SemiSegError(f"{changed[0].name} there is not as SemiSeg wrote it; move it, or name another output")


def write_result(folder: Path, write: Writer, record: Record) -> None:
    # Checked at the last moment: a person can save into the folder while its successor is written.
    _swap_in(folder, write, record, lambda _: check_replaceable(folder, record.task))


def write_edited_result(folder: Path, write: Writer) -> None:
    """The model's files give way, those that `write` does not renew too. A person's own files all stay."""
    record = read_record(folder)
    if not record.task:
        raise SemiSegError(f"{folder} is not a result of SemiSeg: it has no readable {RESULT_MARKER}")

    def carry_over(partial: Path) -> None:
        for path in persons_files(folder, record):
            target = partial / path.name
            if target.exists() or path.name in record.files:
                target = unused_path(partial, "earlier", f"-{path.name}")
            (shutil.copytree if path.is_dir() else shutil.copy2)(path, target)

    _swap_in(folder, write, replace(record, edited=True), carry_over)


def rekey_result(folder: Path, key: str) -> None:
    """A result follows its case, whose key changes when its input moves."""
    if (record := read_record(folder)).task and record.key != key:
        write_json(folder / RESULT_MARKER, asdict(replace(record, key=key)))


def tidy(output: Path) -> None:
    """Undo what a killed writer left: a result that had stepped aside returns, and half-written ones go."""
    for aside in list(output.glob(f"{_FORMER_PREFIX}????????")):
        for folder in aside.iterdir():
            if not (output / folder.name).exists():
                folder.rename(output / folder.name)
        shutil.rmtree(aside, ignore_errors=True)
    for partial in list(output.glob(f"{PARTIAL_PREFIX}????????*")):
        if partial.is_dir():
            shutil.rmtree(partial, ignore_errors=True)
        else:
            partial.unlink(missing_ok=True)


def check_scene_libraries() -> None:
    """By the distribution's name: importing them is slow, and an unrelated package is also called slicer."""
    from importlib.metadata import distributions

    if not any(distributions(name="slicer-core")):
        raise SemiSegError("a scene needs Slicer's libraries; in SemiSeg's folder, run: pip install \".[scene]\"")


def scene_writer() -> SceneWriter:
    if not hasattr(sys.modules.get("slicer"), "vtkMRMLScene"):  # as it has inside Slicer
        check_scene_libraries()
    from semiseg.scene.bundle import write_scene

    return write_scene


def _swap_in(folder: Path, write: Writer, record: Record, finish: Writer) -> None:
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    former = folder.with_name(f"{_FORMER_PREFIX}{uuid.uuid4().hex[:8]}") / folder.name
    try:
        with replacing(folder) as partial:
            partial.mkdir()
            write(partial)
            files = {path.name: [*_stamp(path), _synced_digest(path)] for path in sorted(partial.iterdir())}
            write_json(partial / RESULT_MARKER, asdict(replace(record, files=files)))
            finish(partial)
            if folder.exists():
                former.parent.mkdir()
                folder.rename(former)
    finally:
        if former.exists() and not folder.exists():
            former.rename(folder)
        shutil.rmtree(former.parent, ignore_errors=True)


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _synced_digest(path: Path) -> str:
    """A network drive may report that it is full only now, and a power cut must not leave empty files."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())
    return file_digest(path)
