"""Runs the tests that need the desktop:

    Slicer --testing --additional-module-paths CardiacSemiSeg SAUFSkin --python-script Testing/run_in_slicer.py

Words after `--` pick the tests whose names contain them.
SEMISEG_SCREENSHOTS names a folder for pictures of each state.
"""

import faulthandler
import sys
import tempfile
import traceback
import unittest
from pathlib import Path

import slicer


def main():
    faulthandler.enable(2)
    sys.path.insert(0, str(Path(__file__).resolve().parent))
    from desktop import cardiac, hospital, lesion, review
    from desktop.driver import Driver

    # Qt only prints an exception that a slot or an observer raises.
    escaped, counts = [], {"passed": 0, "failed": 0, "skipped": 0}
    sys.excepthook = lambda *error: escaped.append("".join(traceback.format_exception(*error)))
    sys.unraisablehook = lambda event: sys.excepthook(event.exc_type, event.exc_value, event.exc_traceback)
    for name, test in [item for module in (cardiac, hospital, lesion, review) for item in vars(module).items()]:
        if not name.startswith("test_") or not any(part in name for part in sys.argv[1:] or [""]):
            continue
        outcome, remark = "passed", ""
        try:
            with tempfile.TemporaryDirectory() as folder, Driver(Path(folder)) as driver:
                test(driver)
        except unittest.SkipTest as reason:
            outcome, remark = "skipped", f" ({reason})"
        except Exception:
            escaped.append(traceback.format_exc())
        if escaped:
            outcome, remark = "failed", "\n" + "".join(escaped)
            escaped.clear()
        counts[outcome] += 1
        print(f"{outcome}: {name}{remark}", flush=True)
    print(f"{counts['passed']} passed, {counts['failed']} failed", flush=True)
    return int(counts["failed"] > 0 or not counts["passed"])


if __name__ == "__main__":
    status = 1
    try:
        status = main()
    finally:
        slicer.util.exit(status)
