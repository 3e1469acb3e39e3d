"""Height, weight and heart rate from the tags."""

from collections.abc import Iterable
from statistics import median

from pydicom import Dataset

from semiseg.imaging.cine import SUBJECT_LIMITS, Note, Subject
from semiseg.imaging.dicom.tags import Tags

Values = tuple[float | None, ...]  # in the order of SUBJECT_LIMITS

_TYPED_IN_CM = (100, 250)  # too much for metres, feet or inches
_BODY_MASS_INDEX = (7, 100)
_RATE_TOLERANCE = 0.15
_NAMES = {"height_cm": "height", "weight_kg": "weight", "heart_rate_bpm": "heart rate"}


def interval_ms(tags: Tags) -> float | None:
    return tags.number("RRIntervalTimeNominal", "NominalInterval", "CardiacRRIntervalSpecified") or None


def stated_values(tags: Tags) -> Values:
    size, rate, interval = tags.number("PatientSize"), tags.number("HeartRate"), interval_ms(tags)
    if size and not _TYPED_IN_CM[0] <= size <= _TYPED_IN_CM[1]:
        size = round(100 * size, 1)
    if interval and Subject.from_source(heart_rate_bpm=(measured := round(60_000 / interval, 1))).heart_rate_bpm:
        # The interval is measured during the scan; the rate can be what was typed in before it.
        rate = rate if rate and abs(rate / measured - 1) <= _RATE_TOLERANCE else measured
    return size, tags.number("PatientWeight"), rate


def checked_subject(images: Iterable[Values]) -> tuple[Subject, list[Note]]:
    """The median over the images. A value that cannot be right in the standard's unit is not used."""
    columns = zip(SUBJECT_LIMITS, zip(*images, strict=True), strict=True)
    stated = {name: median(known) for name, values in columns if (known := [value for value in values if value])}
    subject = Subject.from_source(**stated)
    if subject.height_cm and subject.weight_kg:
        index = subject.weight_kg / (subject.height_cm / 100) ** 2
        if not _BODY_MASS_INDEX[0] <= index <= _BODY_MASS_INDEX[1]:
            subject = Subject(heart_rate_bpm=subject.heart_rate_bpm)
    unused = " and ".join(_NAMES[name] for name in stated if getattr(subject, name) is None)
    text = f"The {unused} in the DICOM tags cannot be right and went unused; check the unit."
    return subject, [("implausible_tag", text)] if unused else []


def subject_of(data: Dataset) -> Subject:
    return checked_subject([stated_values(Tags(data))])[0]
