"""Making sure that a label file means what we take it to mean."""

from collections.abc import Mapping
from itertools import permutations

import numpy as np

from semiseg.cardiac.frame import MIN_WALL_SHARE, summarise_frame, wall_share
from semiseg.cardiac.labels import LABEL_VALUES, LV, MYOCARDIUM, RV, Structure
from semiseg.errors import SemiSegError
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array

_ADVICE = "SemiSeg expects 1 RV, 2 myocardium, 3 LV; map another tool's labels with --label-map"


def parse_label_map(text: str) -> dict[int, str]:
    """From "lv=1,myocardium=2,rv=3". A name may come twice; "background" drops a value."""
    label_map: dict[int, str] = {}
    for item in text.split(","):
        name, _, value = (part.strip().lower() for part in item.partition("="))
        if not value.isdecimal() or int(value) in label_map:
            raise SemiSegError(f"--label-map takes each value once, as in lv=1,myocardium=2,rv=3; got {item!r}")
        label_map[int(value)] = name
    return label_map


def mapped_labels(labels: Cine, label_map: Mapping[int, str] | None = None) -> Cine:
    """The labels in SemiSeg's values. `label_map` names the structure of each of the file's values."""
    meanings = {0: "background", **(label_map or {value: name for name, value in LABEL_VALUES.items()})}
    if unknown := sorted(set(meanings.values()) - set(LABEL_VALUES)):
        raise SemiSegError(f"--label-map knows {', '.join(LABEL_VALUES)}, not {unknown[0]!r}")
    values = [0, *np.unique(labels.pixels[labels.pixels != 0]).tolist()]
    if strange := [value for value in values if value not in meanings]:
        listed = ", ".join(f"{value:g}" for value in strange[:5]) + (", ..." if len(strange) > 5 else "")
        cause = "is this an image, not labels?" if len(strange) > 20 else f"{_ADVICE}, as in lv=1,myocardium=2,rv=3"
        raise SemiSegError(f"it has the unknown label values {listed}; {cause}")
    pixels = np.zeros(labels.pixels.shape, np.uint8)
    for value in values:
        if LABEL_VALUES[meanings[value]]:
            pixels[labels.pixels == value] = LABEL_VALUES[meanings[value]]
    return labels.with_pixels(pixels)


def checked_labels(labels: Cine, label_map: Mapping[int, str] | None = None) -> Cine:
    """`mapped_labels`, refused unless the anatomy bears the mapping out."""
    mapped = mapped_labels(labels, label_map)
    if label_map and not {LV.key, MYOCARDIUM.key} <= set(label_map.values()):
        return mapped  # the user has said that there is no wall to check
    frames = {frame: summarise_frame(pixels) for frame, pixels in enumerate(mapped.pixels) if pixels.any()}
    shares = {frame: summary.wall_share or 0.0 for frame, summary in frames.items()}
    # One sound frame shows what the values mean. Others may lack a wall, which is often drawn at ED alone,
    # and one whose wall is open is voided when it is measured.
    if shares and max(shares.values()) < MIN_WALL_SHARE:
        fullest = max(frames, key=lambda frame: sum(areas.any() for areas in frames[frame].areas_px.values()))
        raise SemiSegError(
            f"the myocardium does not surround the LV (it lines {max(shares.values()):.0%} of its border). "
            f"{_ADVICE}{_suggestion(labels.pixels[fullest])}"
        )
    return mapped


def surrounds(frame: Array, cavity: Structure) -> bool:
    """Whether the myocardium of one frame's labels lies around that ventricle."""
    return wall_share(frame, cavity.value, MYOCARDIUM.value) >= MIN_WALL_SHARE


def check_ventricles(frame: Array, where: str = "") -> None:
    if surrounds(frame, RV) and not surrounds(frame, LV):
        raise SemiSegError(f"LV and RV are swapped{where}: the myocardium surrounds the RV's label")


def _suggestion(pixels: Array) -> str:
    values = [int(value) for value in np.unique(pixels) if value]
    for cavity, wall in permutations(values, 2):
        if len(values) <= 3 and wall_share(pixels, cavity, wall) >= MIN_WALL_SHARE:
            rest = "".join(f",rv={value}" for value in values if value not in (cavity, wall))
            return f"; this file looks like --label-map lv={cavity},myocardium={wall}{rest}"
    return (
        f", as in --label-map lv={values[0]} for a cavity alone"
        if len(values) == 1
        else ", as in lv=3,rv=1 for cavities alone"
    )
