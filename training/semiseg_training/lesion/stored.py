"""An annotators' dataset as a cache. A picture is prepared when it is first drawn, so training starts at once."""

from semiseg.imaging.geometry import Array
from semiseg_training.lesion.cache import Cache, prepared
from semiseg_training.store import Dataset

_WATCHED_CASES = 20  # for the live curve, which must not eat the time budget


class StoredPhotos(Cache):
    def __init__(self, dataset: Dataset, size_px: int) -> None:
        self._dataset, self._size_px, self._entries = dataset, size_px, dataset.for_training(_WATCHED_CASES)
        self.roles = [
            "validation" if entry.side == "validation" else "labelled" if entry.state == "approved" else "unlabelled"
            for entry in self._entries
        ]

    def stored(self, number: int) -> Array:
        entry = self._entries[number]
        case, labels_in = self._dataset.case(entry.id), entry.revision.labels_in * (entry.state == "approved")

        def prepare() -> Array:
            mask = case.frame_labels(entry.revision, 0) if labels_in else None
            return prepared(case.image().pixels, mask, self._size_px)

        return case.cached(f"view-{self._size_px}-{labels_in}", prepare)
