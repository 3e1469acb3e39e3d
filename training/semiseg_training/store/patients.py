"""Keyed pseudonyms, and the side of the split that each one keeps for good."""

import hmac
import secrets
import unicodedata
from contextlib import suppress
from pathlib import Path

from semiseg.errors import SemiSegError, about
from semiseg.files import read_json, replacing, write_json
from semiseg_training.splits import VALIDATION_ONE_IN
from semiseg_training.store.commit import TakenError, committing
from semiseg_training.store.records import Side

KEY_FILE = "pseudonym.key"
_KEY_BYTES = 32
_PATIENT_FILE = "patient.json"


class Patients:
    def __init__(self, dataset: Path) -> None:
        self.key_path, self.folder = dataset / KEY_FILE, dataset / "patients"
        self._known: dict[str, tuple[Side, bool]] = {}

    def make_key(self) -> None:
        if self.key_path.exists():  # it may be the only backup of another dataset's
            return
        with replacing(self.key_path) as partial:
            partial.write_text(secrets.token_hex(_KEY_BYTES) + "\n", encoding="ascii")

    def keyed(self, content: bytes) -> str:
        """Without the key, nobody can test a guess of `content` against it."""
        if not self.key_path.exists():
            raise SemiSegError(f"{self.key_path} is missing; restore it, or known patients would count as new ones")
        with about(self.key_path):
            key = bytes.fromhex(self.key_path.read_text(encoding="ascii"))
            if len(key) != _KEY_BYTES:
                raise SemiSegError("it is damaged; restore it from a backup")
        return hmac.digest(key, content, "sha256").hex()[:12]

    def pseudonym(self, patient: str) -> str:
        spelling = " ".join(unicodedata.normalize("NFKC", patient).casefold().split())
        return "p" + self.keyed(spelling.encode(errors="surrogatepass"))

    def side(self, pseudonym: str, *, labelled: bool, wanted: Side | None) -> Side:
        """A new patient gets `wanted`, or else the side that keeps one in five for validation.

        Patients who arrive with labels are counted apart, since only they can validate at once.
        """
        if not (self.folder / pseudonym).exists():
            self.folder.mkdir(exist_ok=True)
            known = [self._read(path.name) for path in self.folder.glob("p*")]
            sides = [side for side, came_labelled in known if came_labelled == labelled]
            due = sides.count("validation") < (len(sides) + 1) // VALIDATION_ONE_IN
            with suppress(TakenError), committing(self.folder / pseudonym) as partial:
                side = wanted or ("validation" if due else "train")
                write_json(partial / _PATIENT_FILE, {"side": side, "came_labelled": labelled})
        return self._read(pseudonym)[0]

    def _read(self, pseudonym: str) -> tuple[Side, bool]:
        if pseudonym not in self._known:
            with about(path := self.folder / pseudonym / _PATIENT_FILE):
                stored = read_json(path)
            self._known[pseudonym] = stored["side"], stored["came_labelled"]
        return self._known[pseudonym]
