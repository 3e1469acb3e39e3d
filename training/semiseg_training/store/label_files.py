"""Label files, as the submission of whoever names them. A frame without labels is unlabelled."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from semiseg.cardiac.label_file import LABELS_FILE, read_labels
from semiseg.errors import SemiSegError, about
from semiseg.imaging.acdc import is_acdc_folder
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array
from semiseg.imaging.photo import Photo
from semiseg.lesion.result import MASK_FILE, read_result
from semiseg.results import read_drawn
from semiseg_training.store.kind import Turn, turns
from semiseg_training.store.records import Image, Submission

_SAME_PLACE_MM = 0.2


@dataclass(frozen=True)
class LabelFile:
    path: Path
    frame: int | None = None  # of a cine, for a file that holds one volume
    label_map: Mapping[int, str] | None = None
    confirmed: bool = False

    def submission(self, image: Image) -> Submission | None:
        """None if it labels nothing."""
        with about(self.path):
            return self._of_photo(image) if isinstance(image, Photo) else self._of_cine(image)

    def _of_photo(self, photo: Photo) -> Submission | None:
        if self.frame or self.label_map:
            raise SemiSegError("--frame and --label-map are for cines")
        mask, reading = read_result(self.path)
        if mask.shape != photo.shape:
            raise SemiSegError(
                "the mask has {1} x {0} pixels, but its picture {3} x {2}".format(*mask.shape, *photo.shape)
            )
        if not (mask.any() or self.confirmed):
            return None
        drawn = self._drawn(mask[None, None], edited=reading.edited) if reading.model else None
        drawn = None if drawn is None else drawn[0, 0].astype(bool)
        return Submission(labels=mask, drawn=drawn, model=reading.model or None, confirmed=self.confirmed)

    def _of_cine(self, cine: Cine) -> Submission | None:
        source, reading = read_labels(self.path, self.label_map, image=cine)
        # ACDC's headers hold no positions, and its 4D files disagree with their own labels.
        turn = next(turns(3)) if is_acdc_folder(self.path) else _turn_onto(source, cine)
        frames, found = len(cine.pixels), source.pixels
        if self.frame is not None and not 0 <= self.frame < frames:
            raise SemiSegError(f"--frame must be from 0 to {frames - 1}, got {self.frame}")
        if len(found) != frames and (len(found) > 1 or self.frame is None):
            advice = "; say with --frame which one it is" * (len(found) == 1)
            raise SemiSegError(f"it has {len(found)} of the image's {frames} frames{advice}")

        def placed(pixels: Array) -> Array:
            turned = np.stack([turn(frame) for frame in pixels])
            if len(turned) == frames:
                return turned
            whole = np.zeros((frames, *turned.shape[1:]), np.uint8)
            whole[self.frame] = turned[0]
            return whole

        labels, drawn = placed(found), self._drawn(found, edited=reading.edited) if reading.model else None
        approved = [frame for frame in range(frames) if labels[frame].any() and self.frame in (None, frame)]
        if not approved:
            return None
        return Submission(
            labels=labels,
            approved_frames=approved,
            drawn=None if drawn is None else placed(drawn),
            model=reading.model,
            phases=reading.phases,
            confirmed=self.confirmed,
        )

    def _drawn(self, labels: Array, *, edited: bool) -> Array | None:
        """A result's `labels`, (frame, slice, row, column), as its model drew them. None if that is not known."""
        if not edited:
            return labels
        if self.path.is_dir():
            return read_drawn(self.path, labels.shape)
        return read_drawn(self.path.parent, labels.shape) if self.path.name in (LABELS_FILE, MASK_FILE) else None


def _corners_mm(cine: Cine) -> Array:
    """(2, 2, 2, 3), in the order of the pixels' axes."""
    indices = np.moveaxis(np.indices((2, 2, 2)), 0, -1) * np.subtract(cine.pixels.shape[1:], 1)
    return np.asarray(indices[..., ::-1] @ cine.geometry.affine[:3, :3].T + cine.geometry.affine[:3, 3])


def _turn_onto(labels: Cine, cine: Cine) -> Turn:
    """By position: converters often store the same voxels with an axis reversed."""
    ours, theirs = _corners_mm(labels), _corners_mm(cine)
    for turn in turns(3):
        if turn(labels.pixels[0]).shape == cine.pixels.shape[1:] and np.abs(turn(ours) - theirs).max() < _SAME_PLACE_MM:
            return turn
    sizes = [" x ".join(map(str, each.pixels.shape[:0:-1])) for each in (labels, cine)]
    fault = "in another place or at another spacing" if sizes[0] == sizes[1] else "{} voxels against {}".format(*sizes)
    raise SemiSegError(f"it lies on another grid than the image ({fault}); was it drawn on this image?")
