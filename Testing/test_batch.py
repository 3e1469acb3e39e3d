import csv
import json
import os
import shutil
import subprocess
import sys
import time
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from distributed import LocalCluster
from distributed.comm import tcp

from forms import as_dicom, as_nifti
from scans import heart
from semiseg import SemiSegError
from semiseg.batch.naming import name_cases
from semiseg.batch.revisit import find_source, save_edit
from semiseg.batch.runner import run_cohort
from semiseg.batch.sources import source_digest, source_stamp
from semiseg.files import read_json, write_json
from semiseg.imaging.cases import Case, find_cases
from semiseg.report.summary import Summary
from semiseg.results import Record, write_result
from toy_task import ToyTask, run


def cohort(folder, **texts):
    for name, text in texts.items():
        (folder / f"{name}.txt").write_text(text)
    return folder / "out"


def column(output, key):
    with (output / "summary.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len({row["case"] for row in rows}) == len(rows)
    return {row["case"]: row[key] for row in rows}


def listing(output):
    return sorted(path.name for path in output.iterdir() if path.name not in (".semiseg.lock", "summary.csv"))


def redone(folder, *arguments):
    before = column(folder / "out", "pid")
    assert run(folder, *arguments) == 0
    return [name for name, pid in column(folder / "out", "pid").items() if pid != before.get(name)]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_case_that_fails_crashes_or_hangs_does_so_alone(tmp_path, capfd):
    out = cohort(tmp_path, a="x", b="fail", c="xy", d="crash", e="hang", f="crash while writing", g="xyz")
    assert run(tmp_path, timeout_s=1) == 4
    assert listing(out) == ["a", "c", "g"]
    assert column(out, "length") == {"a": "1", "b": "", "c": "2", "d": "", "e": "", "f": "", "g": "3"}
    errors, pids = column(out, "error"), column(out, "pid")
    assert "crashed" in errors["d"] and "crashed" in errors["f"] and "given up after 1 s" in errors["e"]
    assert pids["a"] == pids["c"] != pids["g"] and has_ended(int(pids["g"]))
    printed = capfd.readouterr()
    assert printed.err.splitlines() == [f"semiseg: {name}: {errors[name]}" for name in "bdef"]
    assert printed.out.splitlines() == ["[1/7] a: done", "[3/7] c: done", "[7/7] g: done"]


def test_jobs_share_the_threads(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    out = cohort(tmp_path, a="x", b="xy", c="xyz")
    assert run(tmp_path, jobs=2) == 0
    assert len(set(column(out, "pid").values())) == 2 and set(column(out, "threads").values()) == {"1"}


def test_only_what_changed_is_redone(tmp_path):
    out = cohort(tmp_path, a="one", b="two", c="six")
    run(tmp_path)
    times = (tmp_path / "b.txt").stat()
    cohort(tmp_path, a="one", b="ten", d="new")  # a is only touched; b keeps its size and its time
    os.utime(tmp_path / "b.txt", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert redone(tmp_path) == ["b", "d"]
    (out / "c" / "mask.txt").unlink()
    assert redone(tmp_path) == ["c"]
    assert redone(tmp_path) == []
    assert redone(tmp_path, ToyTask(model="second")) == ["a", "b", "c", "d"]


def test_a_moved_cohort_keeps_its_results_but_a_namesake_never_takes_one(tmp_path):
    def run_on(name):
        cases = name_cases(ToyTask().find_cases(tmp_path / name), tmp_path / "out")
        run_cohort({name: (case, ToyTask()) for name, case in cases.items()}, tmp_path / "out", timeout_s=60)
        return column(tmp_path / "out", "pid")

    (tmp_path / "old").mkdir()
    cohort(tmp_path / "old", a="one", b="two")
    before = run_on("old")
    cohort((tmp_path / "old").rename(tmp_path / "new"), b="another patient")
    after = run_on("new")
    assert before.items() < after.items() and [name[:2] for name in after] == ["a", "b", "b-"]
    assert find_source(tmp_path / "out" / "a", ToyTask().find_cases).path == tmp_path / "new" / "a.txt"
    cohort(tmp_path / "new", a="changed")
    assert list(run_on("new")) == list(after) and column(tmp_path / "out", "length")["a"] == "7"


def test_namesakes_keep_their_suffixes_when_they_move(tmp_path):
    def names(top):
        cases = name_cases((Case("a", tmp_path / top / site / "a.txt") for site in "xy"), tmp_path / "out")
        run_cohort({name: (case, ToyTask()) for name, case in cases.items()}, tmp_path / "out", timeout_s=60)
        return {name: case.path.parent.name for name, case in cases.items()}

    for site in "xy":
        (tmp_path / "old" / site).mkdir(parents=True)
        cohort(tmp_path / "old" / site, a=site)
    before, pids = names("old"), column(tmp_path / "out", "pid")
    (tmp_path / "old").rename(tmp_path / "new")
    assert names("new") == before and column(tmp_path / "out", "pid") == pids


@pytest.mark.parametrize("places", [("anna", "bert"), ("", "")], ids=["a folder each", "mixed"])
def test_the_patients_of_one_zip_are_told_apart_after_it_has_moved(tmp_path, places):
    def patients(path):
        return {name: case.patient_id for name, case in name_cases(find_cases(path), out).items()}

    out, old, new = tmp_path / "out", tmp_path / "old" / "export.zip", tmp_path / "new" / "export.zip"
    old.parent.mkdir()
    with zipfile.ZipFile(old, "w") as archive:
        for patient, place in zip(("anna", "bert"), places, strict=True):
            file = as_dicom(tmp_path / patient, heart(0)[0], PatientID=patient) / "0-0.dcm"
            archive.write(file, f"{place}/{patient}.dcm")
    before, summary = patients(old), Summary(out)
    for name, case in name_cases(find_cases(old), out).items():
        record = Record(task="toy", key=case.key, source_digest=source_digest(case))
        write_result(out / name, lambda folder: write_json(folder / "metrics.json", {"warnings": []}), record)
        summary.note(name, str(old))
    summary.write()
    old.parent.rename(new.parent)

    assert {name: find_source(out / name, find_cases, new).patient_id for name in before} == before
    assert patients(new) == before
    (out / "summary.csv").unlink()
    for name, patient in before.items():
        if name == patient:
            assert find_source(out / name, find_cases, new).patient_id == patient
        else:
            with pytest.raises(SemiSegError, match="nothing tells which"):
                find_source(out / name, find_cases, new)


def test_a_kill_takes_the_children_along_and_leaves_a_true_summary_to_resume_from(tmp_path):
    out = cohort(tmp_path, a="old", b="old", c="old")
    run(tmp_path)
    cohort(tmp_path, a="newer", b="stall once")
    code = f"import sys; sys.path[:] = {sys.path!r}; import toy_task; toy_task.run({str(tmp_path)!r})"
    with subprocess.Popen([sys.executable, "-c", code]) as parent:
        try:
            wait_for((tmp_path / "b.stalled").exists)
            with pytest.raises(SemiSegError, match="another run is writing there"):
                run(tmp_path)
        finally:
            parent.kill()
    wait_for(lambda: has_ended(read_json(tmp_path / "b.stalled")[0]))
    assert column(out, "length") == {"a": "5", "c": "3"}
    assert (out / "b" / "mask.txt").read_text() == "OLD"
    (out / ".former-0123abcd").mkdir()
    (out / "c").rename(out / ".former-0123abcd" / "c")  # as a kill in the midst of a replacement leaves it
    assert redone(tmp_path) == ["b"]
    assert listing(out) == ["a", "b", "c"]


def test_a_full_disk_or_a_bad_model_ends_the_run_and_keeps_what_there_is(tmp_path):
    out = cohort(tmp_path, a="x", b="xy")
    run(tmp_path)
    cohort(tmp_path, b="full", c="never reached")
    for task, cause in ((ToyTask(), "is full; make room"), (ToyTask(model="bad"), "a bad model")):
        with pytest.raises(SemiSegError, match=cause):
            run(tmp_path, task)
        assert listing(out) == ["a", "b"] and column(out, "length") == {"a": "1", "b": "2"}


def test_a_persons_changes_are_never_overwritten(tmp_path):
    out = cohort(tmp_path, a="x", b="x")
    run(tmp_path)
    (out / "a" / "mask.txt").write_text("Y")
    (out / "b" / "notes.txt").write_text("mine")
    changed = (out / "summary.csv").read_text().replace(",", ";").replace("b;ok", "b;seen by me")
    (out / "summary.csv").write_text(changed)
    assert run(tmp_path) == 0
    assert column(out, "warnings") == {"a": "files_changed", "b": ""}
    assert run(tmp_path, ToyTask(model="second")) == 2
    assert column(out, "status") == {"a": "review", "b": "review"} and column(out, "length") == {"a": "1", "b": "1"}
    assert column(out, "warnings") == {"a": "files_changed not_redone", "b": "not_redone"}
    assert listing(out) == ["a", "b", "summary-changed-1.csv"]
    kept = [(out / name).read_text() for name in ("a/mask.txt", "b/notes.txt", "summary-changed-1.csv")]
    assert kept == ["Y", "mine", changed]
    (out / "summary.csv").write_text("patient;my notes")
    with pytest.raises(SemiSegError, match=r"summary\.csv is not as SemiSeg wrote it"):
        run(tmp_path)
    assert (out / "summary.csv").read_text() == "patient;my notes"


def test_a_file_saved_while_the_successor_is_written_is_kept(tmp_path):
    write_result(tmp_path / "a", lambda folder: (folder / "mask.txt").write_text("1"), Record(task="toy"))
    with pytest.raises(SemiSegError, match="not as SemiSeg wrote it"):
        write_result(tmp_path / "a", lambda _: (tmp_path / "a" / "mask.txt").write_text("2"), Record(task="toy"))
    assert (tmp_path / "a" / "mask.txt").read_text() == "2"


def test_an_edit_renews_its_row_and_outlives_later_runs(tmp_path):
    out = cohort(tmp_path, a="x", b="xy")
    run(tmp_path)
    (out / "a" / "notes.txt").write_text("mine")
    (out / "a" / "metrics.json").write_text("by hand")
    for name, length in (("a", 8), ("a", 9), ("b", 7)):
        save_edit(
            out / name, lambda folder, n=length: write_json(folder / "metrics.json", {"length": n, "warnings": []})
        )
    assert column(out, "length") == {"a": "9", "b": "7"}
    assert listing(out / "a") == ["earlier-1-metrics.json", "metrics.json", "notes.txt", "semiseg-case.json"]
    assert (run(tmp_path), run(tmp_path, ToyTask(model="second"))) == (0, 2)
    assert column(out, "length") == {"a": "9", "b": "7"} and "a person edited" in column(out, "error")["b"]


def test_a_results_source_is_found_again_only_as_it_was(tmp_path):
    out, find = cohort(tmp_path, **{"=é, a": "x", "b": "xy"}), ToyTask().find_cases
    run(tmp_path)
    assert list(column(out, "case")) == ["'=é, a", "b"]
    assert find_source(out / "=é, a", find).path == tmp_path / "=é, a.txt"
    (tmp_path / "b.txt").rename(tmp_path / "moved.txt")
    with pytest.raises(SemiSegError, match="no longer at"):
        find_source(out / "b", find)
    assert find_source(out / "b", find, moved_to=tmp_path).path == tmp_path / "moved.txt"
    cohort(tmp_path, b="yx")
    with pytest.raises(SemiSegError, match="not the input as it was"):
        find_source(out / "b", find)


def test_a_moved_source_is_not_taken_by_its_size_and_times(tmp_path):
    """Files that were copied together can agree in those."""
    out = cohort(tmp_path, a="x", b="y")
    a, b = ToyTask().find_cases(tmp_path)
    record = Record(task="toy", source_stamp=source_stamp(a), source_digest=source_digest(b))
    write_result(out / "b", lambda _: None, record)
    assert find_source(out / "b", ToyTask().find_cases, moved_to=tmp_path) == b


def test_two_tasks_never_share_an_output(tmp_path):
    cohort(tmp_path, a="x")
    run(tmp_path)
    (tmp_path / "a.txt").rename(tmp_path / "b.txt")
    with pytest.raises(SemiSegError, match="holds toy results"):
        run(tmp_path, ToyTask(name="other"))


def test_the_summary_is_appended_to_and_holds_no_rows_in_memory(tmp_path):
    metrics = {f"value_{index}": index / 7 for index in range(300)} | {"warnings": []}
    write_result(tmp_path / "0", lambda folder: write_json(folder / "metrics.json", metrics), Record(task="toy"))
    summary = Summary(tmp_path)
    summary.write()
    file = (tmp_path / "summary.csv").stat().st_ino
    for name in map(str, range(1, 60)):
        shutil.copytree(tmp_path / "0", tmp_path / name)
        summary.append(name)
    assert (tmp_path / "summary.csv").stat().st_ino == file and len(column(tmp_path, "status")) == 60
    tracemalloc.start()
    summary.write()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000  # the rows take 2.5 MB


@pytest.fixture(scope="module")
def two_workers():
    loopback = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=2,
        processes=True,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
        scheduler_kwargs=loopback,
    ) as cluster:
        yield cluster


@pytest.fixture
def wire(two_workers, monkeypatch):
    """Every message to and from the scheduler, which runs in this process. Jobs and outcomes all pass through it."""
    messages, to_frames, from_frames = [], tcp.to_frames, tcp.from_frames

    async def sending(*arguments, **options):
        frames = await to_frames(*arguments, **options)
        messages.append(b"".join(frames))
        return frames

    async def receiving(frames, **options):
        messages.append(b"".join(frames))
        return await from_frames(frames, **options)

    monkeypatch.setattr(tcp, "to_frames", sending)
    monkeypatch.setattr(tcp, "from_frames", receiving)
    return messages


def test_a_cluster_gives_the_same_results_and_carries_no_pixel_or_tag(tmp_path, small, command, two_workers, wire):
    assert len({nanny.pid for nanny in two_workers.workers.values()} - {os.getpid()}) == 2
    assert two_workers.scheduler_address.startswith("tcp://127.0.0.1:")
    as_nifti(tmp_path / "a.nii", small.cine.pixels, small.cine.geometry.affine)
    tags = dict.fromkeys(("PatientID", "PatientName", "SeriesDescription"), "Zebedee")
    as_dicom(tmp_path / "b", small.cine, StudyInstanceUID="1.2.987654321", **tags)
    arguments = ["cardiac", tmp_path / "a.nii", tmp_path / "b", "--output"]
    assert command(*arguments, tmp_path / "one")[::2] == (0, [])
    assert command(*arguments, tmp_path / "many", "--scheduler", two_workers.scheduler_address)[::2] == (0, [])
    for name in ("summary.csv", "a/metrics.json", "b/metrics.json", "b/labels.semiseg.json"):
        assert (tmp_path / "many" / name).read_text() == (tmp_path / "one" / name).read_text()

    carried, row = b"".join(wire), small.cine.pixels[0, 4, 80]
    assert b"a.nii" in carried and b"LVEF" in carried
    assert not any(secret in carried for secret in (b"Zebedee", b"987654321", row.tobytes(), np.int16(row).tobytes()))
    assert max(len(message) for message in wire if b"a.nii" in message or b"LVEF" in message) < 10_000


def test_a_cluster_names_the_series_to_choose_from_without_their_descriptions(tmp_path, command, two_workers, wire):
    for number in (5, 6):
        tags = {"StudyInstanceUID": "1.2.3", "SeriesNumber": number, "SeriesDescription": "Zebedee"}
        as_dicom(tmp_path / "study" / str(number), heart(0)[0], **tags)
    options = "--output", tmp_path / "out", "--scheduler", two_workers.scheduler_address
    status, _, (error,) = command("cardiac", tmp_path / "study", *options)
    assert status == 1 and not any(b"Zebedee" in message for message in wire)
    assert "--series 5 or 6" in error


def test_a_killed_worker_loses_no_case_and_a_crash_kills_no_worker(tmp_path, two_workers):
    out = cohort(tmp_path, a="x", b="stall once", c="crash", d="xy", e="xyz")
    with ThreadPoolExecutor(1) as thread:
        failures = thread.submit(run, tmp_path, scheduler=two_workers.scheduler_address)
        wait_for((tmp_path / "b.stalled").exists)
        child, worker = json.loads((tmp_path / "b.stalled").read_text())
        assert worker in [nanny.pid for nanny in two_workers.workers.values()]
        psutil.Process(worker).kill()
        assert failures.result(60) == 1
    assert column(out, "length") == {"a": "1", "b": "10", "c": "", "d": "2", "e": "3"}
    assert "crashed" in column(out, "error")["c"] and listing(out) == ["a", "b", "d", "e"] and has_ended(child)
