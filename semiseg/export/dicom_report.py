"""The metrics as a DICOM measurement report (TID 1500)."""

from collections.abc import Mapping
from uuid import NAMESPACE_OID, uuid5

from highdicom import sr
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from semiseg import __version__
from semiseg.cardiac.labels import LV, MYOCARDIUM, RV, Structure
from semiseg.cardiac.measure import NOTICE
from semiseg.export.dicom_seg import SERIES_NUMBER, code_of
from semiseg.export.dicom_sources import EQUIPMENT, NAME, as_dataset
from semiseg.faults import Metrics
from semiseg.imaging.cine import Cine
from semiseg.imaging.dicom.slices import grouped

_ML, _PERCENT, _GRAM = Code("ml", "UCUM", "ml"), Code("%", "UCUM", "%"), Code("g", "UCUM", "g")
_L_MIN, _ML_M2, _ML_S = (Code(unit, "UCUM", unit) for unit in ("l/min", "ml/m2", "ml/s"))
_ED, _ES = codes.SCT.EndDiastole, codes.SCT.EndSystole

# Of one segment: the metric, its concept and unit, and the key of its frame.
_SEGMENT_VALUES = (
    (LV, "lv_edv_ml", codes.LN.LeftVentricularEDVolume, _ML, _ED, "ed_frame"),
    (LV, "lv_esv_ml", codes.LN.LeftVentricularESVolume, _ML, _ES, "es_frame"),
    (RV, "rv_edv_ml", codes.LN.RightVentricularEDVolume, _ML, _ED, "rv_ed_frame"),
    (RV, "rv_esv_ml", codes.LN.RightVentricularESVolume, _ML, _ES, "rv_es_frame"),
    (MYOCARDIUM, "lv_mass_g", codes.LN.LeftVentricleMass, _GRAM, _ED, "ed_frame"),
)
_EJECTION_FRACTION = {
    LV: codes.LN.LeftVentricularEjectionFractionByMR,
    RV: codes.LN.RightVentricularEjectionFractionByMR,
}
_BEAT_VALUES = {
    "sv_ml": (codes.SCT.StrokeVolume, _ML),
    "co_l_min": (codes.SCT.CardiacOutput, _L_MIN),
    "sv_index_ml_m2": (codes.SCT.StrokeIndex, _ML_M2),
    "co_index_l_min_m2": (codes.SCT.CardiacIndex, Code("l/min/m2", "UCUM", "l/min/m2")),
    "peak_ejection_rate_ml_s": (codes.DCM.PeakEjectionRate, _ML_S),
    "peak_filling_rate_ml_s": (codes.DCM.PeakFillingRate, _ML_S),
}
_SUBJECT_VALUES = {
    "heart_rate_bpm": (codes.LN.HeartRate, Code("{H.B.}/min", "UCUM", "beats per minute")),
    "bsa_m2": (Code("8277-6", "LN", "Body Surface Area"), Code("m2", "UCUM", "m2")),
}


def make_report(
    cine: Cine, segmentations: Mapping[int, Dataset], metrics: Metrics, study: Dataset
) -> sr.Comprehensive3DSR:
    """A value that is null is left out. The report is preliminary and unverified: no person has signed it."""
    groups: list[sr.VolumetricROIMeasurementsAndQualitativeEvaluations | sr.MeasurementsAndQualitativeEvaluations] = []
    for structure, key, concept, unit, phase, frame_key in _SEGMENT_VALUES:
        if metrics[key] is not None:
            frame = metrics[frame_key]
            groups.append(
                sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
                    tracking_identifier=_tracking(f"{structure.name}, {phase.meaning.lower()}"),
                    referenced_segment=_segment(cine, frame, segmentations[frame], structure),
                    finding_type=code_of(structure),
                    finding_sites=[sr.FindingSite(code_of(structure))],
                    measurements=_measurements(metrics, {key: (concept, unit)}),
                    qualitative_evaluations=[sr.QualitativeEvaluation(codes.SCT.CardiacCyclePhase, phase)],
                )
            )
    for structure, fraction in _EJECTION_FRACTION.items():
        values = {"ef_percent": (fraction, _PERCENT)} | _BEAT_VALUES
        if found := _measurements(metrics, {f"{structure.key}_{key}": value for key, value in values.items()}):
            groups.append(
                sr.MeasurementsAndQualitativeEvaluations(
                    tracking_identifier=_tracking(f"{structure.name}, function"),
                    finding_sites=[sr.FindingSite(code_of(structure))],
                    measurements=found,
                )
            )
    groups.append(_context(metrics))
    device = sr.DeviceObserverIdentifyingAttributes(
        uid=f"2.25.{uuid5(NAMESPACE_OID, NAME + __version__).int}", name=f"{NAME} {__version__}"
    )
    images = {image.uid: image for phase in cine.dicom_images for image in phase}
    cited = {image.uid for frame in segmentations for image in cine.dicom_images[frame]}
    equipment = {name: value for name, value in EQUIPMENT.items() if name != "device_serial_number"}
    return sr.Comprehensive3DSR(
        evidence=[
            *(as_dataset(image, study) for key, image in images.items() if key in cited),
            *segmentations.values(),
        ],
        content=sr.MeasurementReport(
            observation_context=sr.ObservationContext(
                observer_device_context=sr.ObserverContext(codes.DCM.Device, device)
            ),
            procedure_reported=codes.SCT.CardiacMRI,
            imaging_measurements=groups,
        ),
        series_instance_uid=uid.generate_uid(None),
        series_number=SERIES_NUMBER + 1,
        series_description=f"{NAME} measurements (research only)",
        sop_instance_uid=uid.generate_uid(None),
        instance_number=1,
        is_complete=True,
        **equipment,
    )


def _tracking(name: str) -> sr.TrackingIdentifier:
    return sr.TrackingIdentifier(uid=uid.generate_uid(None), identifier=name)


def _measurements(metrics: Metrics, values: Mapping[str, tuple[Code, Code]]) -> list[sr.Measurement]:
    return [
        sr.Measurement(name=concept, value=float(metrics[key]), unit=unit)
        for key, (concept, unit) in values.items()
        if metrics[key] is not None
    ]


def _segment(cine: Cine, frame: int, segmentation: Dataset, structure: Structure) -> sr.ReferencedSegment:
    (number,) = (item.SegmentNumber for item in segmentation.SegmentSequence if item.SegmentLabel == structure.name)
    sources = [
        sr.SourceImageForSegmentation(
            same[0].sop_class, same[0].uid, [image.frame + 1 for image in same if image.frame is not None] or None
        )
        for same in grouped(cine.dicom_images[frame], lambda image: image.uid)
    ]
    return sr.ReferencedSegment(segmentation.SOPClassUID, segmentation.SOPInstanceUID, number, source_images=sources)


def _context(metrics: Metrics) -> sr.MeasurementsAndQualitativeEvaluations:
    """What a reader must know to trust the numbers."""
    group = sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=_tracking("Subject and warnings"), measurements=_measurements(metrics, _SUBJECT_VALUES)
    )
    origin = "Drawn by a person."
    if metrics["model"]:
        edited = "then edited" if metrics["edited"] else "and not edited"
        origin = f"Segmented by the model {metrics['model']}, {edited}."
    for text in (*metrics["warnings"], origin, NOTICE):
        group[0].ContentSequence.append(sr.TextContentItem(codes.DCM.Comment, text, "CONTAINS"))
    return group
