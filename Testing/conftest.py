import tarfile
from pathlib import Path

import pytest
from hypothesis import settings

import semiseg
from semiseg.cardiac.phantom import make_phantom
from semiseg.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    if not (DATA / "acdc").is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return DATA


@pytest.fixture(scope="session")
def sunnybrook(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sunnybrook")
    for path in (data / "sunnybrook-cine").glob("*.tar.bz2"):
        with tarfile.open(path) as archive:
            archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def phantom():
    """A whole heartbeat."""
    return make_phantom(size_px=160)


@pytest.fixture(scope="session")
def small():
    """Three frames: the first is ED and the second ES."""
    return make_phantom(frames=3, slices=8, size_px=160)


@pytest.fixture(scope="session")
def model():
    return semiseg.load_cardiac_model(device="cpu")


@pytest.fixture
def command(capfd):
    """Runs `semiseg ...`; gives its status, its output, and its error lines other than the device's."""

    def run(*arguments):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        output, errors = capfd.readouterr()
        return status, output, [line for line in errors.splitlines() if not line.startswith("Device: ")]

    return run


@pytest.fixture(scope="session")
def tiny_lesion_model(tmp_path_factory):
    """A model's folder with random weights."""
    from photos import write_tiny_model

    return write_tiny_model(tmp_path_factory.mktemp("tiny"))
