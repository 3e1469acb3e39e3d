"""An annotators' dataset, read in place as if it were a prepared cache."""

from dataclasses import dataclass

import numpy as np

from semiseg.cardiac.intensity import to_unit_range
from semiseg.imaging.geometry import Array, Geometry
from semiseg_training.cardiac.cache import Cache, Entry, centre_of
from semiseg_training.store import Dataset
from semiseg_training.store.case import StoredCase
from semiseg_training.store.cines import mapped_frame
from semiseg_training.store.kind import Facts
from semiseg_training.store.records import Revision

_WATCHED_CASES = 6  # for the live curve, which must not eat the time budget


@dataclass(frozen=True)
class _Source:
    case: StoredCase  # with its facts unread: there may be thousands
    revision: Revision
    facts: Facts  # the few that reading a slice needs


class StoredCines(Cache):
    def __init__(self, dataset: Dataset) -> None:
        self.entries, self._sources = [], list[_Source]()
        for found in dataset.for_training(_WATCHED_CASES):
            facts, number = dataset.case(found.id).facts, len(self.entries)
            few = {key: facts[key] for key in ("shape", "dtype", "intensity_range")}
            self._sources.append(_Source(dataset.case(found.id), found.revision, few))
            frames, slices, *sizes = facts["shape"]
            approved = found.revision.approved_frames if found.state == "approved" else []
            centre = found.rank.centre_px if found.rank else [(size - 1) / 2 for size in sizes]
            if approved:
                centre = centre_of(self._labels(number, approved[0]))
            geometry = Geometry.from_dict(facts["geometry"])
            self.entries.append(
                Entry(
                    number=number,
                    side=found.side,
                    frames=frames,
                    slices=slices,
                    labelled_frames=approved,
                    cavity_only=False,
                    spacing_mm=[geometry.slice_distance_mm, *geometry.pixel_spacing_mm],
                    centre_px=centre,
                )
            )

    def images(self, entry: Entry, frame: int, slices: int | slice = slice(None)) -> Array:
        source = self._sources[entry.number]
        pixels = np.asarray(mapped_frame(source.case.folder, frame, source.facts)[slices])
        return to_unit_range(pixels, source.facts["intensity_range"])

    def labels(self, entry: Entry, frame: int) -> Array:
        return self._labels(entry.number, frame)

    def _labels(self, number: int, frame: int) -> Array:
        case, revision = self._sources[number].case, self._sources[number].revision
        return case.cached(
            f"labels-{revision.labels_in}-{frame}",
            lambda: StoredCase(case.folder, case.kind).frame_labels(revision, frame),
        )
