"""Ventricular metrics, by the rules in docs/metrics.md. Needs only numpy and scipy."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from scipy import ndimage

from semiseg import notice
from semiseg.cardiac.curves import volume_curves
from semiseg.cardiac.cycle_checks import absences, cycle_faults, phase_faults, stroke_faults
from semiseg.cardiac.frame import FrameSummary, summarise_frame
from semiseg.cardiac.labels import LV, MYOCARDIUM, RV, STRUCTURES
from semiseg.cardiac.phases import Phases, find_phases
from semiseg.cardiac.wall import wall_metrics
from semiseg.faults import Fault, Metrics, by_weight, merged, told
from semiseg.imaging.cine import HEARTBEAT_MS, Cine, Subject
from semiseg.imaging.geometry import Array, Geometry

MYOCARDIUM_G_PER_ML = 1.05
CONVENTION = "Papillary muscles count as cavity."
NOTICE = f"{notice.NOTICE} {CONVENTION}"
_BEATS_COVERED = (0.65, 1.35)  # a prospectively gated cine leaves out the end of the beat
_FRAMES_FOR_RATES = 10
_RATE_SMOOTHING_MS = 20.0


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What goes into the metrics besides the labels and their grid."""

    frame_times_ms: Sequence[float] | None = None
    subject: Subject = field(default_factory=Subject)
    phases: Phases = field(default_factory=Phases)
    accept_gaps: bool = False
    model: str | None = None
    edited: bool = False  # since the model drew the labels
    synthetic: bool = False
    series: tuple[int, ...] = ()  # the numbers of the DICOM series that were taken
    notes: tuple[tuple[str, str], ...] = ()  # code and sentence of what reading the images found

    @classmethod
    def of(cls, cine: Cine, **others: Any) -> "Reading":
        return cls(
            frame_times_ms=cine.frame_times_ms,
            subject=cine.subject,
            synthetic=cine.synthetic,
            series=cine.series,
            notes=cine.notes,
            **others,
        )

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Reading":
        """The inverse of `asdict`."""
        reading = cls(**stored)
        notes = tuple((code, text) for code, text in reading.notes)
        subject, phases = Subject(**stored["subject"]), Phases(**stored["phases"])
        return replace(reading, subject=subject, phases=phases, notes=notes, series=tuple(reading.series))


def measure(labels: Cine, reading: Reading | None = None) -> Metrics:
    return measure_frames(
        [summarise_frame(frame) for frame in labels.pixels], labels.geometry, reading or Reading.of(labels)
    )


def measure_frames(frames: Sequence[FrameSummary], geometry: Geometry, reading: Reading) -> Metrics:
    """The content of metrics.json. NaN stands for "unknown" until the end, so it reaches all that depends on it."""
    unseen = bool(reading.model) and not reading.edited
    curves = volume_curves(frames, geometry, accept_gaps=reading.accept_gaps, unseen=unseen)
    phases = find_phases(curves, reading.phases)
    ed, es = phases.ed_frame, phases.es_frame
    rv_ed = ed if phases.rv_ed_frame is None else phases.rv_ed_frame
    rv_es = es if phases.rv_es_frame is None else phases.rv_es_frame
    subject = reading.subject
    bsa_m2 = math.sqrt((subject.height_cm or math.nan) * (subject.weight_kg or math.nan) / 3600)
    faults = [Fault(code, text.removesuffix(".")) for code, text in reading.notes]
    faults += curves.faults
    faults += absences(frames, {LV: (ed, es), RV: (rv_ed, rv_es), MYOCARDIUM: (ed,)})
    faults += phase_faults(curves, phases)

    if reading.model and (missed := [index for index, frame in enumerate(frames) if not frame.areas_px[LV].any()]):
        faults.append(Fault("no_lv_found", "The LV was not found", frames=tuple(missed)))
        # The true extreme may lie among those frames, so a phase beside them counts only if a person chose it.
        beside = {(index + step) % len(frames) for index in missed for step in (-1, 1)} if len(frames) > 2 else set()
        ed, es, rv_ed, rv_es = (
            None if frame in beside and frame not in vars(reading.phases).values() else frame
            for frame in (ed, es, rv_ed, rv_es)
        )
    times_ms = (
        list(reading.frame_times_ms) if reading.frame_times_ms and _spans_a_beat(reading.frame_times_ms) else None
    )
    if times_ms and subject.heart_rate_bpm:
        beats = _span_ms(times_ms) * subject.heart_rate_bpm / 60_000
        if not _BEATS_COVERED[0] <= beats <= _BEATS_COVERED[1]:
            text = f"The frames' times span {beats:.1f} heartbeats, so there are no peak rates"
            faults.append(Fault("timing_mismatch", text))
            times_ms = None

    values: Metrics = {}
    for structure, diastole, systole in ((LV, ed, es), (RV, rv_ed, rv_es)):
        curve = curves.trusted_ml[structure]
        edv, esv = _at(curve, diastole), _at(curve, systole)
        stroke = edv - esv
        if stroke <= 0 and diastole is not None and systole is not None:
            text = f"{structure.name} is no smaller at ES than at ED; check the phases"
            faults.append(Fault("no_ejection", text, frames=(diastole, systole)))
            stroke = math.nan
        output = stroke * (subject.heart_rate_bpm or math.nan) / 1000
        ejection, filling = _peak_rates(np.where(curves.jumps[structure], np.nan, curve), times_ms)
        ventricle = {
            "edv_ml": edv,
            "esv_ml": esv,
            "sv_ml": stroke,
            "ef_percent": 100 * stroke / edv,
            "co_l_min": output,
            "edv_index_ml_m2": edv / bsa_m2,
            "esv_index_ml_m2": esv / bsa_m2,
            "sv_index_ml_m2": stroke / bsa_m2,
            "co_index_l_min_m2": output / bsa_m2,
            "peak_ejection_rate_ml_s": ejection,
            "peak_filling_rate_ml_s": filling,
        }
        values |= {f"{structure.key}_{name}": value for name, value in ventricle.items()}
    faults += cycle_faults(frames, curves, ed, es)
    faults += stroke_faults(frames, curves, (ed, es), (rv_ed, rv_es))
    faults = by_weight(merged(faults), {ed, es, rv_ed, rv_es})
    myocardium_ml = _at(curves.trusted_ml[MYOCARDIUM], ed)
    values |= {
        "myocardium_ed_ml": myocardium_ml,
        "lv_mass_g": myocardium_ml * MYOCARDIUM_G_PER_ML,
        "lv_mass_index_g_m2": myocardium_ml * MYOCARDIUM_G_PER_ML / bsa_m2,
        "ed_frame": ed,
        "es_frame": es,
        "rv_ed_frame": rv_ed,
        "rv_es_frame": rv_es,
        **asdict(subject),
        "bsa_m2": bsa_m2,
        "frame_times_ms": times_ms,
        **{f"{structure.key}_volume_curve_ml": curves.trusted_ml[structure].tolist() for structure in STRUCTURES},
        **wall_metrics(frames, curves, ed, es),
        **told(faults),
        "dicom_series": list(reading.series),
        "model": reading.model,
        "edited": reading.edited,
        "synthetic": reading.synthetic,
        "notice": NOTICE,
    }
    return {key: _reported(value) for key, value in values.items()}


def _reported(value: Any) -> Any:
    if isinstance(value, list):
        return [_reported(item) for item in value]
    if isinstance(value, float):
        return round(value, 3) if math.isfinite(value) else None
    return value


def _at(curve: Array, frame: int | None) -> float:
    return math.nan if frame is None else float(curve[frame])


def _span_ms(times_ms: Sequence[float]) -> float:
    return float(np.diff(times_ms).mean() * len(times_ms))


def _spans_a_beat(times_ms: Sequence[float]) -> bool:
    rising = len(times_ms) > 1 and np.diff(times_ms).min() > 0
    return bool(rising and HEARTBEAT_MS[0] <= _span_ms(times_ms) <= HEARTBEAT_MS[1])


def _peak_rates(curve: Array, times_ms: Sequence[float] | None) -> tuple[float, float]:
    """The steepest fall and rise of the smoothed curve, both positive, in mL/s."""
    if not times_ms or len(curve) < _FRAMES_FOR_RATES or np.isnan(curve).any():
        return math.nan, math.nan
    even, step_ms = np.linspace(times_ms[0], times_ms[-1], len(curve), retstep=True)
    volumes = np.interp(even, times_ms, curve)
    # A prospectively gated cine stops short of the next beat, and its two ends do not meet.
    mode = "wrap" if abs(volumes[-1] - volumes[0]) <= np.abs(np.diff(volumes)).max() else "nearest"
    smooth = ndimage.gaussian_filter1d(volumes, _RATE_SMOOTHING_MS / step_ms, mode=mode)
    rates = ndimage.correlate1d(smooth, [-0.5, 0, 0.5], mode=mode) * 1000 / step_ms
    return float(-rates.min()), float(rates.max())
