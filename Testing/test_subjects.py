from pathlib import Path

import pytest

from semiseg import SemiSegError
from semiseg.batch.case_table import match_rows
from semiseg.batch.subjects import CALIBRATIONS, SUBJECTS
from semiseg.imaging.cases import Case
from semiseg.imaging.cine import Subject

CASES = {name: Case(name, Path(f"{name}.nii.gz")) for name in ("p1", "Zoë")}


def matched(tmp_path, text, encoding="utf-8", columns=SUBJECTS):
    (tmp_path / "subjects.csv").write_bytes(text.encode(encoding))
    return match_rows(tmp_path / "subjects.csv", CASES, columns)


@pytest.mark.parametrize(
    "text",
    [
        "case,height_cm,weight_kg,heart_rate_bpm\np1,172,70.5,\nZoë,,3.25,120\n",
        "\ufeffCase;Height (cm);Weight [kg];Heart rate\r\n;;;\r\n P1 ;172;70,5;n/a\r\n\r\nZoe\u0308;-;3,250;120\r\n",
        'Cohort 3, spring\n\nnote,HR, CASE,weight kg,height cm\n"a,\nb",,p1.nii.gz, "70,5",172 cm\n,120,zoë,3.25\n',
        "case\theight_cm\tweight_kg\theart_rate_bpm\t\rp1\t172.0\t70.5\t\t\rZoë\t\t3.25\t120\t",
    ],
)
def test_a_table_gives_the_same_values_however_it_was_saved(tmp_path, caplog, text):
    assert matched(tmp_path, text) == {
        "p1": Subject(height_cm=172, weight_kg=70.5),
        "Zoë": Subject(weight_kg=3.25, heart_rate_bpm=120),
    }
    assert not caplog.messages


def test_unmatched_and_repeated_rows_and_cases_without_one_are_reported(tmp_path, caplog):
    assert matched(tmp_path, "case,height_cm\np1,172\np2,160\np1,172.0\n") == {"p1": Subject(height_cm=172)}
    notes = [message.partition("subjects.csv: ")[2] for message in caplog.messages]
    assert notes == ['line 3: "p2" is none of the cases', "line 4 repeats line 2", "no row for Zoë"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("case,height_cm\np1,172\nP1,160", "lines 2 and 3 give different values for p1"),
        ("case,height_cm\np1,1.72", "line 2: height_cm must be between"),
        ("case,weight_kg\np1,150 lb", 'line 2: weight_kg must be a number, got "150 lb"'),
        ("case,height_cm,weight (lb)\np1,172,150", "column 3 must be headed weight_kg"),
        ("case,weight_kg,height_cm\np1,70,55,172", "line 2: it has more cells than the header"),
        ("case,weight_kg,height_cm,\np1,70,55,172", "line 2: it has more cells than the header"),
        ("case,hr,heart rate\np1,60,70", "columns 2 and 3 both give heart_rate_bpm"),
        ("p1,172,70", "it needs a header"),
        ("case,height_cm\np2,172", "no row names any of the cases"),
        ("case,height_cm\nZoë,172", "not UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line(tmp_path, text, cause):
    with pytest.raises(SemiSegError, match=cause):
        matched(tmp_path, text, "cp1252")


def test_calibrations_are_read_like_subjects_and_never_upside_down(tmp_path):
    assert matched(tmp_path, "Case;mm/pixel\np1;0,025\nZoë;\n", columns=CALIBRATIONS) == {"p1": 0.025, "Zoë": None}
    with pytest.raises(SemiSegError, match="column 2 must be headed mm_per_pixel"):
        matched(tmp_path, "case,pixels per mm\np1,8\n", columns=CALIBRATIONS)
    with pytest.raises(SemiSegError, match="line 2: a pixel must measure"):
        matched(tmp_path, "case,mm_per_pixel\np1,40\n", columns=CALIBRATIONS)
