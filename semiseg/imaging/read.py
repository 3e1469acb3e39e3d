"""One case, in any supported form."""

from collections.abc import Sequence
from pathlib import Path

from semiseg.errors import about, printable
from semiseg.imaging.cases import Case, find_cases
from semiseg.imaging.cine import Cine
from semiseg.imaging.series import Choice, ChoiceError


def read_cine(path: str | Path, *, series: Sequence[int] = ()) -> Cine:
    """Read a file, a folder or zip of DICOM, or an ACDC patient's folder. `series` chooses by DICOM series number."""
    return only_case(path).read(series)


def read_long_axes(source: Case | str | Path, cine: Cine) -> list[Cine]:
    """The long-axis cines of the DICOM study that `cine` came from, single planes first.

    Each has, for every frame of `cine`, its own image nearest in the heartbeat.
    """
    if not cine.series:
        return []
    from semiseg.imaging.dicom import read

    case = source if isinstance(source, Case) else only_case(source)
    with about(case.path):
        return read.read_long_axes(case.dicom_files, cine)


def only_case(path: str | Path) -> Case:
    """Raises `ChoiceError` if there are several."""
    cases = find_cases(Path(path))
    if len(cases) == 1:
        return cases[0]
    choices = [Choice(printable(_described(case)), case) for case in cases]
    if len({case.path for case in cases}) == 1:
        cause = "studies or patients together; give each a folder of its own"
    else:
        cause = f"cases, such as {cases[0].name} and {cases[1].name}; name one"
    raise ChoiceError(f"{path} holds {len(cases)} {cause}", choices)


def _described(case: Case) -> str:
    details = ", ".join(filter(None, (case.description, f"{len(case.dicom_files)} files")))
    return f"{case.name} ({details})" if case.dicom_files else case.name
