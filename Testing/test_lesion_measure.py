import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage, special

from photos import ellipse, turned
from semiseg import SemiSegError
from semiseg.lesion.measure import MAX_LISTED, Reading, measure
from semiseg.lesion.outline import trace
from semiseg.report.lesion_table import headline, table

SHAPE, CENTRE = (460, 500), (229.3, 251.6)
ANGLES = (0, 3, 11, 22.5, 30, 45, 77)


def measured(mask, mm_per_pixel=None):
    return measure(mask, Reading(finding="skin_lesion", mm_per_pixel=mm_per_pixel))


@pytest.mark.parametrize("degrees", ANGLES)
@pytest.mark.parametrize(("long", "short"), [(20, 20), (200, 200), (200, 100), (150, 30)])
def test_an_ellipse_has_its_known_measures_at_any_angle(long, short, degrees):
    metrics = measured(ellipse(SHAPE, CENTRE, (long, short), degrees))
    area, perimeter = math.pi * long * short, 4 * long * special.ellipe(1 - (short / long) ** 2)
    assert metrics["area_px"] == pytest.approx(area, rel=0.005)
    assert metrics["perimeter_px"] == pytest.approx(perimeter, rel=0.005)
    assert metrics["longest_diameter_px"] == pytest.approx(2 * long, abs=1)
    assert metrics["perpendicular_diameter_px"] == pytest.approx(2 * short, abs=1.5)
    assert metrics["compactness"] == pytest.approx(4 * math.pi * area / perimeter**2, abs=0.012)
    assert metrics["asymmetry"] < 0.015 and metrics["warnings"] == []
    (lesion,) = metrics["lesions"]
    assert (lesion["centre_y_px"], lesion["centre_x_px"]) == pytest.approx(CENTRE, abs=0.2)


@pytest.mark.parametrize("degrees", ANGLES)
def test_a_square_has_no_staircase_bias_and_no_asymmetry(degrees):
    along, across = turned(SHAPE, CENTRE, degrees)
    metrics = measured((abs(along) < 150) & (abs(across) < 150))
    assert metrics["perimeter_px"] == pytest.approx(1200, rel=0.005)
    for key in ("longest_diameter_px", "perpendicular_diameter_px"):
        assert metrics[key] == pytest.approx(300 * 2**0.5, abs=2)
    assert metrics["compactness"] == pytest.approx(math.pi / 4, abs=0.01) and metrics["asymmetry"] < 0.015


@pytest.mark.parametrize("degrees", ANGLES)
def test_a_triangle_is_asymmetric_about_one_axis_by_a_third(degrees):
    """Mirrored across its centroid, a triangle with a mirror axis overlaps itself in a hexagon of two thirds."""
    along, across = turned(SHAPE, CENTRE, degrees)
    assert measured((along > -100) & (abs(across) < (200 - along) / 3))["asymmetry"] == pytest.approx(1 / 6, abs=0.015)


def test_several_lesions_are_listed_by_size_and_summed_and_a_hole_has_an_edge():
    ring = ellipse(SHAPE, CENTRE, (200, 200)) & ~ellipse(SHAPE, CENTRE, (100, 100))
    metrics = measured(ring | ellipse(SHAPE, CENTRE, (50, 50)), mm_per_pixel=0.02)
    outer, inner = metrics["lesions"]
    assert (outer["area_mm2"], inner["area_mm2"]) == pytest.approx((12 * math.pi, math.pi), rel=0.003)
    assert (outer["perimeter_mm"], inner["perimeter_mm"]) == pytest.approx((12 * math.pi, 2 * math.pi), rel=0.005)
    assert (metrics["area_mm2"], metrics["perimeter_mm"]) == pytest.approx((13 * math.pi, 14 * math.pi), rel=0.005)
    assert metrics["longest_diameter_mm"] == outer["longest_diameter_mm"] == pytest.approx(8, abs=0.02)
    headings, rows = table(metrics)
    assert headings == ("Measure", "Lesion 1", "Lesion 2", "Total", "Unit")
    assert rows[0] == ("Area", "37.70", "3.14", "40.84", "mm²") and {len(row) for row in rows} == {5}
    assert headline(metrics) == "2 skin lesions, total area 40.84 mm², the largest 8.02 mm across"


def test_without_a_calibration_there_are_no_millimetres():
    metrics = measured(ellipse(SHAPE, CENTRE, (50, 50)))
    assert {value for key, value in (metrics | metrics["lesions"][0]).items() if "_mm" in key} == {None}
    assert "mm" not in f"{table(metrics)}{headline(metrics)}".replace("Asymmetry", "")


def test_no_lesion_is_a_result_with_the_same_keys():
    metrics = measured(np.zeros(SHAPE, bool), 0.1)
    assert list(metrics) == list(measured(np.ones(SHAPE, bool)))
    assert [metrics[key] for key in ("lesion_count", "area_mm2", "longest_diameter_mm")] == [0, 0, None]
    assert metrics["warnings"] == ["no_lesion: No skin lesion was found."]
    assert headline(metrics) == "No skin lesion found" and table(metrics)[1][2][1] == "n/a"


@pytest.mark.parametrize("turns", range(4))
def test_a_lesion_at_any_edge_is_flagged_and_one_beside_it_is_not(turns):
    mask = np.zeros((40, 50), np.uint8)
    mask[:10, 10:20], mask[35:39, 45:49] = 255, 1
    metrics = measured(np.rot90(mask, turns))
    assert [lesion["cut_off"] for lesion in metrics["lesions"]] == [True, False]
    assert [finding["code"] for finding in metrics["findings"]] == ["cut_off"]


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=14), fill=st.nothing()))
def test_any_mask_has_scipys_parts_and_closed_outlines(mask):
    parts, count = ndimage.label(mask, np.ones((3, 3)))
    metrics, areas = measured(mask), sorted(np.bincount(parts.ravel())[1:], reverse=True)
    assert (metrics["lesion_count"], metrics["area_px"]) == (count, mask.sum())
    assert [lesion["area_px"] for lesion in metrics["lesions"]] == areas[:MAX_LISTED]
    assert all(0 < lesion["compactness"] <= 1 and 0 <= lesion["asymmetry"] <= 1 for lesion in metrics["lesions"])
    assert measured(mask.T[::-1])["perimeter_px"] == pytest.approx(metrics["perimeter_px"], rel=1e-5)
    if count:
        following = trace(mask).following
        assert sorted(following) == list(range(len(following)))


def test_specks_all_count_though_few_are_listed_and_noise_is_refused():
    mask = np.zeros((41, 41), bool)
    mask[1::2, 1::2] = True
    metrics = measured(mask)
    assert (metrics["lesion_count"], len(metrics["lesions"]), metrics["area_px"]) == (400, MAX_LISTED, 400)
    assert metrics["warnings"][0].startswith("many_lesions: Of 400")
    with pytest.raises(SemiSegError, match="the mask is noise"):
        measured(np.tile(mask, (60, 60)))


@pytest.mark.parametrize("scale", [0, -1, math.nan, math.inf])
def test_an_impossible_calibration_is_refused(scale):
    with pytest.raises(SemiSegError, match="a pixel must measure"):
        Reading(finding="polyp", mm_per_pixel=scale)
