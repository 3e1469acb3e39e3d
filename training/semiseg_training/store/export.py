"""The approved frames in nnU-Net's layout, named by pseudonym."""

from pathlib import Path

import numpy as np
from PIL import Image

from semiseg.cardiac.labels import LABEL_VALUES
from semiseg.errors import SemiSegError
from semiseg.files import replacing, write_json
from semiseg.imaging.cine import Cine
from semiseg.imaging.nifti import write_nifti
from semiseg_training.store.dataset import Dataset
from semiseg_training.store.layouts import NNUNET_FILE, NNUNET_SPLITS_FILE

_DESCRIPTIONS = {
    "cardiac": {"channel_names": {"0": "cineMRI"}, "labels": LABEL_VALUES, "file_ending": ".nii.gz"},
    "lesion": {
        "channel_names": {"0": "R", "1": "G", "2": "B"},
        "labels": {"background": 0, "lesion": 1},
        "file_ending": ".png",
    },
}


def export_nnunet(dataset: Dataset, output: Path) -> int:
    """Returns the number of images. `output` appears only when it is whole."""
    if output.exists() and any(output.iterdir()):
        raise SemiSegError(f"{output} is not empty; name a new folder")
    if not (entries := dataset.approved()):
        raise SemiSegError(f"{dataset.folder} has no approved labels to export")
    fold: dict[str, list[str]] = {"train": [], "val": []}
    with replacing(output.resolve()) as partial:
        images, labels = partial / "imagesTr", partial / "labelsTr"
        for folder in (images, labels):
            folder.mkdir(parents=True)
        for entry in entries:
            case = dataset.case(entry.id)
            image = case.image()
            for frame in entry.revision.approved_frames:
                name, truth = f"{entry.patient}_{entry.id}", case.frame_labels(entry.revision, frame).astype(np.uint8)
                if isinstance(image, Cine):
                    name += f"_frame{frame:03}"
                    for pixels, path in ((image.pixels[frame], images / f"{name}_0000"), (truth, labels / name)):
                        write_nifti(Cine(pixels=pixels[None], geometry=image.geometry), path.with_suffix(".nii.gz"))
                else:
                    Image.fromarray(image.pixels).save(images / f"{name}_0000.png", compress_level=1)
                    Image.fromarray(truth).save(labels / f"{name}.png")
                fold["train" if entry.side == "train" else "val"].append(name)
        count = sum(map(len, fold.values()))
        write_json(partial / NNUNET_FILE, {**_DESCRIPTIONS[dataset.task], "numTraining": count})
        write_json(partial / NNUNET_SPLITS_FILE, [fold])
        if output.exists():
            output.rmdir()
    return count
