"""A thing that is segmented, as files, reports and Slicer name it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Structure:
    value: int
    key: str  # in metrics and options, and the segment's ID in Slicer
    name: str
    colour: tuple[int, int, int]
    snomed_code: str
    snomed_meaning: str
    category: str = "123037004^Anatomical Structure"  # SNOMED's code and meaning
