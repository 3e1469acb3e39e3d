"""Adding an image: as a new case, or to the case that already holds it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from semiseg.errors import SemiSegError
from semiseg.files import write_json
from semiseg_training.store.case import CASE_FILE, StoredCase, case_names, checked
from semiseg_training.store.commit import TakenError, committing
from semiseg_training.store.duplicates import merge, new_part, turn_onto
from semiseg_training.store.kind import Facts, Kind, Match, box_mask
from semiseg_training.store.patients import Patients
from semiseg_training.store.records import Added, Box, Image, PatientNeededError, Side, Submission


class Intake:
    def __init__(self, cases_folder: Path, kind: Kind, patients: Patients, annotator: str) -> None:
        self._cases_folder, self.kind, self._patients, self.annotator = cases_folder, kind, patients, annotator
        self._cases: dict[str, StoredCase] = {}  # or an import would read every case.json for every image

    def add(
        self,
        image: Image,
        patient: str | None,
        *,
        submission: Submission | None,
        hide: Sequence[Box],
        side: Side | None,
        based_on: int | None,
        only_new: bool,
    ) -> Added:
        """See `Dataset.add`."""
        facts = self.kind.facts(image, self._patients.keyed)
        submission = checked(submission, self.kind, facts["shape"]) if submission else None
        mask = box_mask(hide, facts["shape"][1:])
        pseudonym = self._patients.pseudonym(patient) if patient and patient.strip() else None
        labelled = bool(submission and submission.approved_frames)
        case, match = self._find(image, facts)
        if not (match and _holds_all(match, facts)):
            facts = self._owner(pseudonym, case, labelled, side) | facts
            with suppress(TakenError):  # someone has just added the same scan
                stored = self._store(self.kind.hidden(image, mask) if hide else image, facts, submission)
                return Added(stored.entry(), duplicate=False)
            case, match = self._find(image, facts)
        assert case and match
        if pseudonym:  # a second name for one patient must not lead to the other side
            self._patients.side(pseudonym, labelled=labelled, wanted=case.facts["side"])
        if hide:
            case.hide(turn_onto(case, match)(mask))
        if submission and only_new:
            submission = new_part(case, match, submission)
        if submission:
            merge(case, match, submission, self.annotator, based_on)
        return Added(case.entry(), duplicate=True)

    def _owner(self, pseudonym: str | None, relative: StoredCase | None, labelled: bool, side: Side | None) -> Facts:
        """A new case's patient and side. `relative` holds some of its frames, or a picture of the same scene."""
        if relative:
            owner = {key: relative.facts[key] for key in ("patient", "side")}
            if pseudonym and self._patients.side(pseudonym, labelled=labelled, wanted=owner["side"]) != owner["side"]:
                raise SemiSegError(f"it shows the same as case {relative.id}, which is on the other side of the split")
            return owner
        if not pseudonym:
            raise PatientNeededError("it does not say whose image it is, which the split into sides must know")
        return {"patient": pseudonym, "side": self._patients.side(pseudonym, labelled=labelled, wanted=side)}

    def _store(self, image: Image, facts: Facts, submission: Submission | None) -> StoredCase:
        name = "c" + self._patients.keyed(" ".join(sorted(filter(None, facts["digests"]))).encode())
        self._cases_folder.mkdir(exist_ok=True)
        with committing(self._cases_folder / name) as partial:
            self.kind.write_image(partial, image)
            write_json(partial / CASE_FILE, facts)
            if submission:
                StoredCase(partial, self.kind).submit(submission, self.annotator, 0)
        self._cases[name] = StoredCase(self._cases_folder / name, self.kind)
        return self._cases[name]

    def _find(self, image: Image, facts: Facts) -> tuple[StoredCase, Match] | tuple[None, None]:
        """The case that shares most frames with the image."""
        self._cases = {
            name: self._cases.get(name) or StoredCase(self._cases_folder / name, self.kind)
            for name in case_names(self._cases_folder)
        }
        matches = [
            (c, match) for c in self._cases.values() if (match := self.kind.match(image, facts, c.folder, c.facts))
        ]
        return min(matches, key=lambda found: found[1].frames.count(None)) if matches else (None, None)


def _holds_all(match: Match, facts: Facts) -> bool:
    return all(frame is not None for frame, digest in zip(match.frames, facts["digests"], strict=True) if digest)
