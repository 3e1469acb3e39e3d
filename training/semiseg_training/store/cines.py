"""Cines in the store: a NRRD volume and a .seg.nrrd for each frame."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import nrrd
import numpy as np

from semiseg.cardiac.intensity import intensity_range, liveliest_frame
from semiseg.cardiac.label_check import check_ventricles, surrounds
from semiseg.cardiac.labels import LABEL_VALUES, LV, STRUCTURES
from semiseg.errors import SemiSegError, about
from semiseg.export.seg_nrrd import SUFFIX, read_seg_nrrd, write_seg_nrrd
from semiseg.files import replacing
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array, Geometry
from semiseg_training.store.kind import Facts, Kind, Match, turns

_SAME_SCAN_CORRELATION = 0.98


def frame_path(folder: Path, frame: int, suffix: str = ".nrrd") -> Path:
    return folder / f"frame-{frame:03}{suffix}"


def mapped_frame(folder: Path, frame: int, facts: Facts) -> Array:
    """(slice, row, column), mapped from disk. The files are uncompressed so that training needs no copy of them."""
    shape, dtype = tuple(facts["shape"][1:]), np.dtype(facts["dtype"])
    with about(path := frame_path(folder, frame)), path.open("rb") as file:
        while file.readline().strip():  # a blank line ends the header
            pass
        if path.stat().st_size - file.tell() != math.prod(shape) * dtype.itemsize:
            raise SemiSegError("it was cut short or saved over; purge the case and add it again")
        return np.memmap(file, dtype, "r", file.tell(), shape)


def _histogram(frame: Array) -> bytes:
    """The same however the frame is turned. Whole-number images are known by their counts, which survive rescaling."""
    values, counts = np.unique(frame.astype(np.float32), return_counts=True)
    return b"" if len(values) < 2 else counts.tobytes() + (values.tobytes() if len(values) > frame.size / 8 else b"")


class Cines:
    image_type = Cine

    def facts(self, image: Cine, keyed: Callable[[bytes], str]) -> Facts:
        pixels = image.pixels
        return {
            "shape": list(pixels.shape),
            "dtype": _stored_dtype(pixels).str,
            "geometry": image.geometry.as_dict(),
            "frame_times_ms": image.frame_times_ms,
            "synthetic": image.synthetic,
            "intensity_range": intensity_range(pixels[liveliest_frame(pixels)]),
            "digests": [keyed(histogram) if (histogram := _histogram(frame)) else None for frame in pixels],
        }

    def match(self, image: Cine, facts: Facts, folder: Path, stored: Facts) -> Match | None:
        known = stored["digests"]
        frames = [
            own if known[own : own + 1] == [digest] else known.index(digest) if digest and digest in known else None
            for own, digest in enumerate(facts["digests"])
        ]
        pair = next(((own, its) for own, its in enumerate(frames) if its is not None and known[its]), None)
        if pair is None:
            return None
        ours, theirs = np.nan_to_num(image.pixels[pair[0]]), np.nan_to_num(mapped_frame(folder, pair[1], stored))
        shown = theirs != theirs.min()  # the rest may have been hidden
        with np.errstate(all="ignore"):
            fits = [
                (np.nan_to_num(np.corrcoef(turn(ours)[shown], theirs[shown])[0, 1]), turn)
                for turn in turns(3)
                if turn(ours).shape == theirs.shape
            ]
        correlation, turn = max(fits, key=lambda fit: fit[0], default=(0, None))
        return Match(frames, turn if correlation > _SAME_SCAN_CORRELATION else None)

    def hidden(self, image: Cine, mask: Array) -> Cine:
        return image.with_pixels(np.where(mask, np.nanmin(image.pixels), image.pixels))

    def write_image(self, folder: Path, image: Cine) -> None:
        affine = image.geometry.affine
        header = {
            "space": "left-posterior-superior",
            "space directions": affine[:3, :3].T,
            "space origin": affine[:3, 3],
            "kinds": ["domain"] * 3,
            "encoding": "raw",
        }
        for frame, pixels in enumerate(image.pixels):
            with replacing(frame_path(folder, frame)) as partial, partial.open("wb") as file:
                nrrd.write(file, pixels.astype(_stored_dtype(pixels)), dict(header), index_order="C")

    def read_image(self, folder: Path, facts: Facts) -> Cine:
        times = facts["frame_times_ms"]
        return Cine(
            pixels=np.stack([np.array(mapped_frame(folder, frame, facts)) for frame in range(facts["shape"][0])]),
            geometry=Geometry.from_dict(facts["geometry"]),
            frame_times_ms=tuple(times) if times else None,
            synthetic=facts["synthetic"],
        )

    def framed(self, labels: Array) -> Array:
        values = labels.astype(np.uint8, copy=False)
        if values.max(initial=0) > max(LABEL_VALUES.values()) or not np.array_equal(values, labels):
            raise SemiSegError("the labels hold values other than 1 RV, 2 myocardium and 3 LV")
        return values

    def unframed(self, labels: Array) -> Array:
        return labels

    def check(self, labels: Array, frames: Sequence[int]) -> list[str]:
        doubts = []
        for frame in frames:
            missing = [structure for structure in STRUCTURES if not (labels[frame] == structure.value).any()]
            if len(missing) == len(STRUCTURES):
                raise SemiSegError(f"frame {frame} has no labels, so it cannot be approved")
            check_ventricles(labels[frame], f" in frame {frame}")
            if missing:
                names = " or ".join(structure.name for structure in missing)
                doubts.append(f"frame {frame} has no {names}, which would be learnt as background")
            elif not surrounds(labels[frame], LV):
                doubts.append(f"the myocardium does not surround the LV in frame {frame}")
        return doubts

    def write_labels(self, folder: Path, frame: int, labels: Array, facts: Facts) -> None:
        write_seg_nrrd(frame_path(folder, frame, SUFFIX), labels, Geometry.from_dict(facts["geometry"]))

    def read_labels(self, folder: Path, frame: int, facts: Facts) -> Array | None:
        path, shape = frame_path(folder, frame, SUFFIX), tuple(facts["shape"][1:])
        return read_seg_nrrd(path, Geometry.from_dict(facts["geometry"]), shape) if path.exists() else None


def _stored_dtype(pixels: Array) -> np.dtype[np.generic]:
    """One that NRRD has."""
    return np.dtype({"b1": "u1", "f2": "<f4"}.get(pixels.dtype.str[1:], "<" + pixels.dtype.str[1:]))


KIND: Kind = Cines()
