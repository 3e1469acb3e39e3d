"""Runs one tool on 4D NIfTI cines, from file to file, and prints each one's seconds. peers.py calls it.

python benchmarks/pipelines.py TOOL OUTPUT INPUT...

The peers write labels and volumes, and nothing like a report. MONAI and nnU-Net have random weights, with the
background favoured so that their labels compress as real ones would.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

Pipeline = Callable[[Path, Path], object]


def semiseg(fp32: bool = False) -> Pipeline:
    from semiseg import load_cardiac_model, segment_cine
    from semiseg.device import Device

    if fp32:
        Device.fast_dtype = None  # type: ignore[assignment, method-assign]
    model = load_cardiac_model(device="cpu")
    return partial(segment_cine, model=model)


def by_frame(segment: Callable[[Any, Any], Any]) -> Pipeline:
    """`segment` takes a (slice, row, column) frame and its spacing."""
    import nibabel
    import numpy as np

    def run(source: Path, output: Path) -> None:
        image: Any = nibabel.load(source)
        spacing = [float(step) for step in image.header.get_zooms()[2::-1]]
        labels = np.stack([segment(frame.astype(np.float32), spacing) for frame in np.asarray(image.dataobj).T])
        output.mkdir()
        nibabel.save(nibabel.Nifti1Image(labels.astype(np.uint8).T, image.affine), output / "labels.nii.gz")  # type: ignore[no-untyped-call]
        voxels = [[np.count_nonzero(frame == value) for value in (1, 2, 3)] for frame in labels]
        (output / "volumes.json").write_text(json.dumps((np.array(voxels) * np.prod(spacing) / 1000).tolist()))

    return run


def monai(bf16: bool = False) -> Pipeline:
    import torch
    from monai.networks.nets import UNet
    from monai.transforms import ResizeWithPadOrCrop, ScaleIntensity

    network = UNet(2, 1, 4, channels=(16, 32, 64, 128, 256), strides=(2, 2, 2, 2), num_res_units=2).eval()
    list(network.parameters())[-1].data[0] = 100
    scale, fit = ScaleIntensity(), ResizeWithPadOrCrop((256, 256))

    def segment(frame: Any, spacing: Any) -> Any:
        images = fit(scale(torch.from_numpy(frame))).as_tensor()[:, None]
        with torch.inference_mode(), torch.autocast("cpu", enabled=bf16):
            labels = network(images).max(1).indices.to(torch.uint8)
        return ResizeWithPadOrCrop(frame.shape[1:])(labels).numpy()

    return by_frame(segment)


def nnunet() -> Pipeline:
    import torch
    from dynamic_network_architectures.architectures.unet import PlainConvUNet
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
    from nnunetv2.utilities.plans_handling.plans_handler import PlansManager

    network = PlainConvUNet(
        input_channels=1,
        n_stages=6,
        features_per_stage=[32, 64, 128, 256, 512, 512],
        conv_op=torch.nn.Conv2d,
        kernel_sizes=3,
        strides=[1, 2, 2, 2, 2, 2],
        n_conv_per_stage=2,
        num_classes=4,
        n_conv_per_stage_decoder=2,
        conv_bias=True,
        norm_op=torch.nn.InstanceNorm2d,
        norm_op_kwargs={"affine": True},
        nonlin=torch.nn.LeakyReLU,
        nonlin_kwargs={"inplace": True},
    )
    network.decoder.seg_layers[-1].bias.data[0] = 100
    configuration: dict[str, Any] = {
        "preprocessor_name": "DefaultPreprocessor",
        "patch_size": [256, 224],
        "spacing": [1.5625, 1.5625],
        "normalization_schemes": ["ZScoreNormalization"],
        "use_mask_for_norm": [False],
        "architecture": {},
    }
    for kind, order in (("data", 3), ("seg", 1), ("probabilities", 1)):
        configuration[f"resampling_fn_{kind}"] = "resample_data_or_seg_to_shape"
        configuration[f"resampling_fn_{kind}_kwargs"] = {"is_seg": kind == "seg", "order": order, "order_z": 0}
    plans = PlansManager(
        {
            "transpose_forward": [0, 1, 2],
            "transpose_backward": [0, 1, 2],
            "foreground_intensity_properties_per_channel": {"0": {}},
            "configurations": {"2d": configuration},
        }
    )
    dataset = {"labels": {"background": 0, "RV": 1, "myocardium": 2, "LV": 3}, "channel_names": {"0": "cine"}}
    predictor = nnUNetPredictor(
        use_mirroring=False, perform_everything_on_device=False, device=torch.device("cpu"), allow_tqdm=False
    )
    predictor.manual_initialization(
        network, plans, plans.get_configuration("2d"), [network.state_dict()], dataset, "nnUNetTrainer", None
    )
    return by_frame(lambda frame, spacing: predictor.predict_single_npy_array(frame[None], {"spacing": spacing}))


def myopari() -> Pipeline:
    from importlib.util import find_spec

    # Its processors alone: the package itself would also load napari's windows.
    package: Any = find_spec("myopari")
    sys.path += package.submodule_search_locations
    from processors import SEG_module

    module = SEG_module()
    module.edge_device = 1  # the CPU
    return by_frame(lambda frame, spacing: module.segment(frame.T).T)


TOOLS: dict[str, Callable[[], Pipeline]] = {
    "semiseg": semiseg,
    "semiseg-fp32": partial(semiseg, fp32=True),
    "monai": monai,
    "monai-bf16": partial(monai, bf16=True),
    "nnunet": nnunet,
    "myopari": myopari,
}

if __name__ == "__main__":
    pipeline, seconds = TOOLS[sys.argv[1]](), []
    for number, name in enumerate(sys.argv[3:]):
        started = time.perf_counter()
        pipeline(Path(name), Path(sys.argv[2], str(number)))
        seconds.append(time.perf_counter() - started)
    print(f"\n{json.dumps(seconds)}")
