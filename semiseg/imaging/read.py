"""One case, in any supported form."""

from collections.abc import Sequence
from pathlib import Path

from semiseg.errors import SemiSegError, about
from semiseg.imaging.cases import Case, find_cases
from semiseg.imaging.cine import Cine


def read_cine(path: str | Path, *, series: Sequence[int] = ()) -> Cine:
    """Read a file, a folder or zip of DICOM, or an ACDC patient's folder. `series` chooses by DICOM series number."""
    return _only_case(path).read(series)


def read_long_axes(source: Case | str | Path, cine: Cine) -> list[Cine]:
    """The long-axis cines of the DICOM study that `cine` came from, each with a frame for each of its frames."""
    if not cine.series:
        return []
    from semiseg.imaging.dicom import read

    case = source if isinstance(source, Case) else _only_case(source)
    with about(case.path):
        return read.read_long_axes(case.dicom_files, cine)


def _only_case(path: str | Path) -> Case:
    cases = find_cases(Path(path))
    if len(cases) == 1:
        return cases[0]
    if len({case.path for case in cases}) == 1:
        raise SemiSegError(f"{path} holds {len(cases)} studies or patients together; give each a folder of its own")
    raise SemiSegError(f"{path} holds {len(cases)} cases, such as {cases[0].name} and {cases[1].name}; name one")
