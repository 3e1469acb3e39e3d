"""The extension's files as its CMake lists name them."""

import re
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def listed_files():
    """For each folder that the top-level CMakeLists.txt adds, the files that its own lists."""
    lists = {}
    for name in re.findall(r"^add_subdirectory\((.+)\)", (ROOT / "CMakeLists.txt").read_text(), re.MULTILINE):
        lists[ROOT / name] = re.findall(r"^    (\S+)$", (ROOT / name / "CMakeLists.txt").read_text(), re.MULTILINE)
    return lists


def lay_out(target):
    """As in a package: modules' files at the top, and each Python package in a folder beside them."""
    for folder, names in listed_files().items():
        for name in names:
            copy = target / ("" if (folder / f"{folder.name}.py").exists() else folder.name) / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / name, copy)
    return target
