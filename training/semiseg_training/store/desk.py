"""One annotator's claims and skips. They only steer the queue: no label depends on them."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

from semiseg.files import read_json, write_json

CLAIM_S = 2 * 3600


class Desk:
    def __init__(self, dataset: Path, annotator: str) -> None:
        self.mark = hashlib.sha256(annotator.encode(errors="replace")).hexdigest()[:12]
        self.claims, self.skips = dataset / "claims", dataset / "skips" / f"{self.mark}.json"

    def claimed_by_others(self) -> set[str]:
        """A claim is an empty file, <case>.<annotator's mark>, that expires by its age."""
        cases = set()
        for path in self.claims.glob("*.*"):
            with suppress(FileNotFoundError):
                if path.suffix != f".{self.mark}" and time.time() - path.stat().st_mtime < CLAIM_S:
                    cases.add(path.stem)
        return cases

    def claim(self, case: str) -> bool:
        """Whether nobody else holds it. Of two who claim at once, at least one sees the other."""
        self.release()
        self.claims.mkdir(exist_ok=True)
        (self.claims / f"{case}.{self.mark}").touch()
        return case not in self.claimed_by_others()

    def release(self, case: str = "*") -> None:
        for path in self.claims.glob(f"{case}.{self.mark}"):
            path.unlink(missing_ok=True)

    def skipped(self) -> list[str]:
        """The latest is last."""
        try:
            return list(read_json(self.skips))
        except (FileNotFoundError, ValueError):
            return []

    def skip(self, case: str) -> None:
        self.skips.parent.mkdir(exist_ok=True)
        write_json(self.skips, [*(other for other in self.skipped() if other != case), case])
        self.release(case)
