import os
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from packaged import ROOT, lay_out, listed_files
from semiseg import SemiSegError
from semiseg.worker.command import run_command
from SemiSegLib.install_plan import missing_requirements, plan_cuda_swap, plan_install

BUNDLED = {
    "numpy": "2.4.6",
    "scipy": "1.17.1",
    "simpleitk": "2.5.5",
    "pydicom": "3.0.2",
    "pillow": "12.2.0",
    "highdicom": "0.27.0",
}
READERS = {
    "nibabel": "5.3",
    "pynrrd": "1.1",
    "safetensors": "0.5",
    "filelock": "3.20",
    "matplotlib": "3.10",
    "tqdm": "4.67",
    "pyjpegls": "1.5",
}


def test_cmake_lists_every_file_and_no_other():
    lists = listed_files()
    assert {folder.name for folder in lists} == {
        "CardiacSemiSeg",
        "SAUFSkin",
        "SemiSegLib",
        "semiseg",
        "semiseg_training",
    }
    for folder, names in lists.items():
        files = [path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
        present = {path.relative_to(folder).as_posix() for path in files if not path.name.startswith(".")}
        assert set(names) == present - {"CMakeLists.txt"}, folder


def test_the_worker_runs_from_the_packaged_layout_alone(tmp_path, capsys):
    worker = lay_out(tmp_path / "modules") / "SemiSegLib" / "worker_main.py"
    (tmp_path / "modules" / "semiseg" / "__init__.py").write_text('__version__ = "packaged"')
    # -S keeps an editable install of the checkout out of sight.
    libraries = [path for path in sys.path if path.endswith("site-packages")]
    command, environment = (
        [sys.executable, "-S", "-P", str(worker)],
        os.environ | {"PYTHONPATH": os.pathsep.join(libraries)},
    )
    assert run_command(command, environment, ["--version"]) == 0
    assert capsys.readouterr().out == "semiseg packaged\n"


def test_slicers_packages_and_ours_meet_the_projects_bounds():
    project = [
        Requirement(text) for text in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    ]
    wanted = {item for item in project if item.name.lower() not in BUNDLED}
    assert {*missing_requirements({}, "lesion")} == wanted
    assert {item.name for item in wanted - {*missing_requirements({}, "cardiac")}} == {"timm", "torchvision"}
    assert all(BUNDLED[item.name.lower()] in item.specifier for item in project if item.name.lower() in BUNDLED)


def test_a_torch_that_is_there_is_accepted_and_all_that_is_there_is_pinned():
    plan = plan_install(BUNDLED | READERS | {"torch": "2.6.0+cpu"}, "lesion", build="cu130", extension=True)
    ((vision,), (timm,)) = plan.steps
    assert (vision[0], vision[-1].rpartition("/")[2], timm) == ("torchvision>=0.20", "cpu", ("timm>=1.0.9",))
    assert {"numpy===2.4.6", "pillow===12.2.0", "torch===2.6.0+cpu"} <= set(plan.constraints.split())


@pytest.mark.parametrize(
    ("platform", "build", "extension", "routes"),
    [
        ("linux", None, False, ["cpu", "torch>=2.5"]),
        ("linux", "cu126", True, ["extension", "cu126", "torch>=2.5"]),
        ("win32", "cu130", False, ["cu130"]),
        ("macosx-arm64", None, False, ["torch>=2.5"]),
    ],
)
def test_torch_comes_in_the_build_that_suits_the_computer(platform, build, extension, routes):
    (attempts,) = plan_install(BUNDLED | READERS, "cardiac", build=build, extension=extension, platform=platform).steps
    assert ["extension" if a[0] == "PyTorchUtils" else a[-1].rpartition("/")[2] for a in attempts] == routes


def test_an_intel_mac_is_told_what_to_do():
    with pytest.raises(SemiSegError, match="name a Python for Apple silicon"):
        plan_install(BUNDLED, "cardiac", build=None, extension=False, platform="macosx-x86_64")


def test_a_cpu_build_is_swapped_for_the_same_version():
    plan = plan_cuda_swap(BUNDLED | {"torch": "2.9.1+cpu"}, "cu126")
    assert plan.packages == ["torch==2.9.1+cu126"] and "torch" not in plan.constraints and "numpy" in plan.constraints


def test_the_panel_works_in_the_slicer_desktop():
    if not os.environ.get("SLICER"):
        pytest.skip("SLICER does not name a 3D Slicer executable")
    command = [os.environ["SLICER"], "--testing", "--additional-module-paths", "CardiacSemiSeg", "SAUFSkin"]
    environment = {"SEMISEG_PYTHON": sys.executable} | dict(os.environ)
    finished = subprocess.run(
        [*command, "--python-script", "Testing/run_in_slicer.py"],
        cwd=ROOT,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0 and " passed, 0 failed" in finished.stdout, finished.stdout + finished.stderr
