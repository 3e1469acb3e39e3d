"""What the first run must install into Slicer's Python, and how. It needs neither Slicer nor Qt."""

import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import invalidate_caches, metadata
from pathlib import Path
from platform import machine

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from semiseg.errors import SemiSegError

_TORCH_BUILDS = "https://download.pytorch.org/whl/"
_PLATFORM = f"macosx-{machine()}" if sys.platform == "darwin" else sys.platform
_BUILT_TOGETHER = ("torch", "torchvision")
THROUGH_EXTENSION = ("PyTorchUtils",)  # an attempt that is not pip's arguments

Attempt = tuple[str, ...]


@dataclass(frozen=True)
class Plan:
    packages: list[str]
    steps: list[list[Attempt]]  # a step is done once one of its attempts succeeds
    constraints: str  # pins all that is installed, so that pip cannot replace any of it


def installed_versions() -> dict[str, str]:
    invalidate_caches()
    # Reversed: of two copies, the one that Python would import comes first.
    return {
        canonicalize_name(item.name): item.version for item in reversed(list(metadata.distributions())) if item.name
    }


def missing_requirements(installed: Mapping[str, str], task: str) -> list[Requirement]:
    lines = Path(__file__).with_name("requirements.txt").read_text(encoding="utf-8").splitlines()
    listed = [Requirement(line) for line in lines if not line.startswith("#")]
    wanted = [
        Requirement(f"{r.name}{r.specifier}") for r in listed if not r.marker or r.marker.evaluate({"extra": task})
    ]
    return [item for item in wanted if not item.specifier.contains(installed.get(item.name, "0"), prereleases=True)]


def cuda_build() -> str | None:
    """torch's name for the build that suits this computer's NVIDIA GPU; None without one."""
    if not (program := shutil.which("nvidia-smi")):
        return None
    query = [program, "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
    try:
        flags = getattr(subprocess, "CREATE_NO_WINDOW", 0)
        answer = subprocess.run(
            query, capture_output=True, text=True, timeout=5, check=True, creationflags=flags
        ).stdout
        driver, capability = map(Version, answer.splitlines()[0].split(","))
    except (OSError, ValueError, IndexError, subprocess.SubprocessError):
        return None
    if driver >= Version("580") and capability >= Version("7.5"):
        return "cu130"
    return "cu128" if capability >= Version("10") else "cu126"


def plan_install(
    installed: Mapping[str, str], task: str, *, build: str | None, extension: bool, platform: str = _PLATFORM
) -> Plan:
    """`build` is `cuda_build()`'s answer, and `extension` says whether Slicer has the PyTorch extension."""
    missing = missing_requirements(installed, task)
    matched = tuple(str(item) for item in missing if item.name in _BUILT_TOGETHER)
    attempts: list[Attempt] = []
    if torch := next((str(item) for item in missing if item.name == "torch"), None):
        if platform == "macosx-x86_64":
            raise SemiSegError(
                f"there is no {torch} for this Intel build of Slicer; in Settings, name a Python for Apple silicon "
                "in which SemiSeg is installed"
            )
        attempts += [(*THROUGH_EXTENSION, torch)] if extension else []  # it brings torchvision too
        if not platform.startswith("macosx"):
            attempts.append((*matched, "--index-url", _TORCH_BUILDS + (build or "cpu")))
        if not (platform.startswith("win") and build):  # the default build for Windows has no CUDA
            attempts.append(matched)
    elif matched:  # of the same build as the torch that is there
        local = Version(installed["torch"]).local
        attempts.append((*matched, "--index-url", _TORCH_BUILDS + local) if local else matched)
    # torch goes first, or timm would bring any build of it.
    others = tuple(str(item) for item in missing if item.name not in _BUILT_TOGETHER)
    steps = [step for step in (attempts, [others] if others else []) if step]
    return Plan([str(item) for item in missing], steps, _pins(installed, {item.name for item in missing}))


def plan_cuda_swap(installed: Mapping[str, str], build: str) -> Plan:
    """The same version, so that what depends on it still fits. pip removes the old build only after the download."""
    names = [name for name in _BUILT_TOGETHER if name in installed]
    wanted = [f"{name}=={Version(installed[name]).public}+{build}" for name in names]
    return Plan(wanted, [[(*wanted, "--index-url", _TORCH_BUILDS + build)]], _pins(installed, {*names}))


def _pins(installed: Mapping[str, str], free: set[str]) -> str:
    return "".join(f"{name}==={version}\n" for name, version in sorted(installed.items()) if name not in free)
