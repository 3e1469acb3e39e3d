import base64
import io
import math
import re
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from flaws import with_frames, with_slices
from semiseg.cardiac.labels import STRUCTURES
from semiseg.cardiac.measure import Reading, measure
from semiseg.cardiac.phases import Phases
from semiseg.cardiac.result import CardiacResult
from semiseg.faults import warning_texts
from semiseg.imaging.cine import Subject
from semiseg.notice import NOTICE
from semiseg.report.bullseye import bullseye_caption, bullseyes
from semiseg.report.contours import contour_sheets

SVG = "{http://www.w3.org/2000/svg}"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    @property
    def text(self):
        return "|".join(self.texts)

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


@pytest.fixture
def report(tmp_path):
    def write(cine, labels, **reading):
        reading = Reading.of(cine, **reading)
        metrics = measure(labels, reading)
        CardiacResult(cine, labels, reading, metrics).write(tmp_path)
        return Page((tmp_path / "report.html").read_text("utf-8")), metrics

    return write


def test_the_report_holds_the_result_and_needs_nothing_else(phantom, report):
    cine = replace(phantom.cine, subject=Subject(height_cm=180, weight_kg=80))
    page, metrics = report(cine, phantom.labels, model="model 1")
    for expected in (
        f"Ejection fraction|{metrics['lv_ef_percent']:.1f}|{metrics['rv_ef_percent']:.1f}|%",
        f"Mass|{metrics['lv_mass_g']:.1f}|g",
        "BSA 2.00 m²",
        "Model: model 1. No person edited its labels.",
        "synthetic phantom",
        "No check found a fault.",
        "Papillary muscles count as cavity.",
    ):
        assert expected in page.text
    assert page.text.count(NOTICE) == 1 and len(page.all("svg")) == 4
    assert [image["alt"] for image in page.all("img")] == ["ED, frame 0", "ES, frame 8"]
    links = [value for _, found in page.tags for name, value in found.items() if name in ("src", "href")]
    assert len(links) == 2 and not page.all("script")
    for link in links:
        assert Image.open(io.BytesIO(base64.b64decode(link.removeprefix("data:image/jpeg;base64,")))).width > 1000


def test_warnings_come_before_the_numbers_and_a_void_is_no_zero(small, report):
    kept = [0, 1, 3, 4, 5, 6, 7]
    page, metrics = report(with_slices(small.cine, kept), with_slices(small.labels, kept), model="m", edited=True)
    assert page.text.index(warning_texts(metrics)[0]) < page.text.index("Ejection fraction|n/a|n/a|%")
    assert "A person edited its labels." in page.text and "No segments" in page.text


def test_users_text_stays_text(small, report):
    text = '</li><script>x</script><img src="a"> &amp; {0} Müller 心'
    cine = replace(small.cine, notes=(("segment_added", f"{text}."),))
    page, _ = report(cine, small.labels, model=text)
    assert page.text.count(text) == 2 and not page.all("script") and len(page.all("img")) == 2


def test_one_frame_one_slice_and_empty_labels_still_give_a_report(small, report):
    for form, pictures, drawings in (
        (lambda cine: with_frames(cine, [0]), 1, 2),
        (lambda cine: with_slices(cine, [2]), 2, 1),
        (lambda cine: cine.with_pixels(np.zeros_like(cine.pixels)), 1, 1),
    ):
        page, _ = report(form(small.cine), form(small.labels))
        assert "Ejection fraction|n/a|n/a" in page.text and not re.search(r"\b(nan|None)\b", page.text)
        assert (len(page.all("img")), len(page.all("svg"))) == (pictures, drawings)


def test_the_contours_show_every_frame_that_was_measured(phantom):
    metrics = measure(phantom.labels, Reading(phases=Phases(rv_es_frame=9)))
    sheets = contour_sheets(phantom.cine, phantom.labels, metrics)
    assert list(sheets) == ["ED, frame 0", "ES, frame 8", "RV ES, frame 9"]
    for sheet in sheets.values():
        colours = {colour for _, colour in sheet.convert("RGB").getcolors(1000)}
        assert {structure.colour for structure in STRUCTURES} <= colours


def test_the_bullseye_puts_each_segment_where_the_aha_does(small):
    metrics = measure(small.labels) | {"wall_thickness_ed_mm": list(range(1, 17)), "wall_segment_names": ["x"] * 16}
    texts = ElementTree.fromstring(bullseyes(metrics)["Thickness at ED (mm)"]).iter(f"{SVG}text")
    places = {text.text: complex(float(text.get("x")), -float(text.get("y"))) for text in texts}
    centre = np.mean([places[f"{number}.0"] for number in range(1, 7)])
    # Anterior on top, the septum on the left, and the numbers anticlockwise.
    degrees = [*range(90, 450, 60)] * 2 + [*range(90, 450, 90)]
    for number, (radius, angle) in enumerate(zip([94.5] * 6 + [63.5] * 6 + [31] * 4, degrees, strict=True), start=1):
        assert places[f"{number}.0"] - centre == pytest.approx(radius * np.exp(1j * math.radians(angle)), abs=1)
    assert (places["Anterior"] - centre).imag > 100 and (places["S"] - centre).real < -100


def test_an_unnamed_bullseye_claims_no_anterior_wall(small):
    metrics = measure(small.labels)
    plots = bullseyes(metrics)
    assert len(plots) == 3 and not any("Anterior" in plot or "Inferior" in plot for plot in plots.values())
    assert "does not establish the orientation" in bullseye_caption(metrics)


def test_the_panel_can_draw_a_bullseye_without_torch():
    code = "import sys, semiseg.report.bullseye; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
