"""Drawn photographs, the forms that they are saved in, and a lesion model small enough for any test."""

from dataclasses import asdict

import numpy as np
import pydicom
from PIL import Image
from pydicom import uid

TINY = {"encoder": "test_resnet", "widths": [8, 8, 8], "sadm_width": 8, "fusion_width": 8, "auxiliary_width": 4}


def ellipse(shape, centre, radii, degrees=0.0):
    """`centre` is (row, column); the first radius lies along the rows until it is turned."""
    along, across = turned(shape, centre, degrees)
    return (along / radii[0]) ** 2 + (across / radii[1]) ** 2 <= 1


def turned(shape, centre, degrees):
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    places = (columns - centre[1] + 1j * (rows - centre[0])) * np.exp(-1j * np.radians(degrees))
    return places.real, places.imag


def skin(shape=(96, 128), seed=0, *, lesion=True):
    """Pixels and mask of a brown spot off the centre of skin-coloured noise, so that no flip leaves them alike."""
    random = np.random.default_rng(seed)
    centre, radii = np.multiply(shape, random.uniform(0.38, 0.46, 2)), min(shape) * random.uniform(0.18, 0.3, 2)
    mask = ellipse(shape, centre, radii, random.uniform(0, 180)) & lesion
    pixels = np.where(mask[..., None], (105, 62, 44), (222, 176, 156)) + random.normal(0, 3, (*shape, 1))
    return pixels.clip(0, 255).astype(np.uint8), mask


def as_photo(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def as_dicom_photo(path, pixels, form="RGB", syntax=None, **tags):
    dataset = pydicom.Dataset()
    dataset.update({"SOPClassUID": uid.DermoscopicPhotographyImageStorage, "Modality": "DMS"})
    dataset.set_pixel_data(pixels, form, 8 * pixels.itemsize)
    if syntax:
        dataset.compress(syntax)
    dataset.update(tags)
    dataset.save_as(path, enforce_file_format=True)
    return path


def photo_dataset(folder, count):
    for seed in range(count):
        pixels, mask = skin(seed=seed)
        as_photo(folder / "images" / f"{seed}.png", pixels)
        as_photo(folder / "masks" / f"{seed}.png", mask)
    return folder


def write_tiny_model(folder, finding="skin_lesion"):
    """Its threshold is moved to where it marks a part of `skin`."""
    import torch

    from semiseg.lesion.model import normalise
    from semiseg.lesion.segment import network_view
    from semiseg.models.card import ModelCard, write_card
    from semiseg.models.weights import save_weights
    from semiseg.networks.sauf_net import Architecture, SAUFNet

    torch.manual_seed(0)
    network = SAUFNet(Architecture(**TINY), 64)
    images = normalise(torch.from_numpy(network_view(skin()[0], 64)).permute(2, 0, 1)[None] / 255)
    with torch.no_grad():
        for _ in range(40):  # settles the batch statistics
            logits, _ = network(images)
        network.decoder.head[2].bias -= logits.quantile(0.6)
    save_weights(network, folder)
    settings = {"architecture": asdict(network.architecture), "preprocessing": {"size_px": 64, "views": 2}}
    write_card(folder, ModelCard(name="tiny", task="lesion", labels={finding: 1}, licence="none", **settings))
    return folder
