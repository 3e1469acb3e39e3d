"""The tables that describe a cohort's cases."""

from semiseg.batch.case_table import Columns
from semiseg.imaging.cine import Subject
from semiseg.imaging.photo import check_calibration


def _calibration(mm_per_pixel: float | None) -> float | None:
    check_calibration(mm_per_pixel)
    return mm_per_pixel


SUBJECTS = Columns(
    build=Subject,
    keys={
        "heightcm": "height_cm",
        "weightkg": "weight_kg",
        **dict.fromkeys(("heartratebpm", "heartrate", "hrbpm", "hr"), "heart_rate_bpm"),
    },
    need_units={"height": "height_cm", "weight": "weight_kg", "heartrate": "heart_rate_bpm"},
)
CALIBRATIONS = Columns(
    build=_calibration,
    keys=dict.fromkeys(("mmperpixel", "mmperpx", "mmpixel", "mmpx"), "mm_per_pixel"),
    need_units={"pixel": "mm_per_pixel"},
)
