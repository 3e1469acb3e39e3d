"""A scanner's whole export in the real application: the choice of series, long axes, the wall and exports."""

import json
from dataclasses import replace

import numpy as np
import pydicom
import slicer

import exports
from semiseg.cardiac.phantom import make_phantom
from semiseg.imaging.geometry import LPS_TO_RAS


def export_with_two_stacks(folder):
    """Series 5 and 40 fit equally. Series 21 is a long axis, cut through the middle row of the stack."""
    cine = make_phantom(frames=4, slices=8, size_px=160).cine
    cine = replace(cine, geometry=exports.in_short_axis(cine.geometry))
    slices = exports.of_cine(folder / "clean", cine, HeartRate=67, PatientID="17")
    affine, cuts = cine.geometry.affine, iter(cine.pixels[:, :, 72].repeat(5, 1).astype(np.int16))
    side = exports.series(
        slices[0],
        21,
        ImageOrientationPatient=exports.long_axis(slices[0], 0),
        ImagePositionPatient=(affine @ (0, 72, -0.4, 1))[:3].round(4).tolist(),
        PixelSpacing=[round(np.linalg.norm(affine[:3, 2]) / 5, 4), slices[0][0].PixelSpacing[1]],
        Rows=40,
        PixelData=lambda _: next(cuts).tobytes(),
    )
    rival = exports.series(exports.spoiled(exports.flat(slices)), 40, SeriesDescription="<b>again</b>")
    return exports.save(folder / "study", exports.flat(slices) + side + rival)


def test_a_whole_export_is_chosen_from_read_beside_its_long_axis_and_exported(app):
    source, panel = export_with_two_stacks(app.folder), app.panel
    app.open(source)
    assert app.editor is None and "2 stacks fit equally" in panel.problem.text
    app.answer(0)
    app.open(source)
    assert [text.split()[1] for text in panel.ask.asked[-1][1]] == ["5", "40"] and not panel.problem.visible
    app.segment()
    study = app.editor.study
    (side,) = study.long_axes
    view = slicer.app.layoutManager().sliceWidget("Yellow")
    assert view.sliceLogic().GetBackgroundLayer().GetVolumeNode() is side and panel.input.chooser.count == 1
    centre = slicer.util.arrayFromVTKMatrix(view.mrmlSliceNode().GetSliceToRAS())[:, 3]
    assert abs(np.linalg.solve(study.affine, LPS_TO_RAS @ centre)[1] - 72) < 0.01
    app.click(panel.result.go_to["es_frame"])
    cut = study.image().pixels[study.frame, :, 72]
    np.testing.assert_array_equal(slicer.util.arrayFromVolume(side)[0, ::5], cut)
    app.stroke("Paint")
    panel.wall.widget.collapsed = False
    app.idle()
    assert not panel.wall.picture.pixmap.isNull()
    app.picture("hospital")
    panel.wall.widget.collapsed = True

    edited = app.editor.metrics
    app.reopen()
    assert app.editor.metrics == edited and len(app.editor.study.long_axes) == 1
    (app.folder / "out").mkdir()
    app.answer(app.folder / "out", True, source)  # a saved scene does not know its source
    app.pick(panel.export.menu, "The same, with DICOM SEG and a measurement report...")
    app.finish()
    assert not panel.problem.visible, panel.problem.text
    (written,) = (app.folder / "out").iterdir()
    assert json.loads((written / "metrics.json").read_text()) == edited and (written / "es.seg.nrrd").exists()
    objects = [pydicom.dcmread(path) for path in written.rglob("*.dcm")]
    assert {(data.Modality, data.PatientID) for data in objects} == {("SEG", "17"), ("SR", "17")}
