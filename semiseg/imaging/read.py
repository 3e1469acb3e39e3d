"""One case, in any supported form."""

from collections.abc import Sequence
from pathlib import Path

from semiseg.errors import SemiSegError
from semiseg.imaging.cases import find_cases
from semiseg.imaging.cine import Cine


def read_cine(path: str | Path, *, series: Sequence[int] = ()) -> Cine:
    """Read a file, a folder of DICOM or an ACDC patient's folder."""
    cases = find_cases(Path(path))
    if len(cases) > 1:
        raise SemiSegError(f"{path} holds {len(cases)} cases, such as {cases[0].name} and {cases[1].name}; name one")
    return cases[0].read(series)
