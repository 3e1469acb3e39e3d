"""SAUF-Net's blocks and formulas, against numbers worked out with numpy or by hand."""

import shutil

import numpy as np
import pytest
import torch
from scipy.special import expit, logit
from torch.testing import assert_close
from torchvision.ops import deform_conv2d

from photos import TINY, skin
from semiseg import SemiSegError, load_lesion_model
from semiseg.device import choose_device
from semiseg.files import read_json, write_json
from semiseg.lesion.model import LesionModel, Preprocessing, normalise
from semiseg.models.weights import load_weights, save_weights
from semiseg.networks.deformable import GuidedConv, deform_conv
from semiseg.networks.sauf_net import DGM, Architecture, Decomposition, SAUFNet, reliability
from semiseg_training.lesion import losses, views
from semiseg_training.lesion.adversary import Adversary
from semiseg_training.lesion.augment import Augmentation, random_view
from semiseg_training.recipe import read_recipe

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def logits_of(*probabilities):
    return torch.tensor(logit(probabilities), dtype=torch.float32).reshape(1, 1, 1, -1).requires_grad_()


def test_the_deformable_convolution_has_torchvisions_values_and_gradients():
    """Offsets of several pixels, so that many taps fall outside."""
    inputs = [torch.randn(2, 3, 5, 7), 2 * torch.randn(2, 18, 5, 7), torch.rand(2, 9, 5, 7), torch.randn(4, 3, 3, 3)]
    features, offsets, mask, weight = (tensor.requires_grad_() for tensor in inputs)
    ours, theirs = deform_conv(*inputs), deform_conv2d(features, offsets, weight, padding=1, mask=mask)
    assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    upstream = torch.randn_like(ours)
    assert_close(*(torch.autograd.grad(y, inputs, upstream) for y in (ours, theirs)), atol=1e-3, rtol=1e-4)


def test_a_dgm_is_steered_first_by_structure_then_by_appearance():
    module = DGM(5, 4, 3, deformable=True).eval()
    features, guides = torch.randn(2, 5, 8, 6), (torch.randn(2, 3, 4, 3), torch.randn(2, 3, 4, 3))
    expected = features
    for project, layer, guide in zip(module.project, module.filter, guides, strict=True):
        torch.nn.init.normal_(layer.steer.weight)
        steering = layer.steer(layer.adapt(torch.nn.functional.interpolate(guide, (8, 6), mode="bilinear")))
        offsets, mask = steering[:, :18], steering[:, 18:].sigmoid()
        expected = layer.norm(
            deform_conv2d(project(expected), offsets, layer.kernel.weight, padding=1, mask=mask)
        ).relu()
    assert expected.any()
    assert_close(module(features, guides), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("switches", "guided"), [({}, 6), ({"dgm": False}, 0), ({"sadm": False}, 0)])
def test_the_networks_outputs_have_the_inputs_size_with_any_part_off(switches, guided):
    network = SAUFNet(Architecture(**TINY, **switches), 64)
    logits, parts = network(torch.randn(2, 3, 64, 64))
    assert sum(isinstance(module, GuidedConv) for module in network.modules()) == guided
    assert (parts is None) == ("sadm" in switches)
    outputs = [logits]
    if parts:
        outputs += [parts.structure_logits, parts.appearance_logits]
        outputs += [network.joint_logits(parts.structure, parts.appearance)]
        assert not torch.equal(parts.structure, parts.appearance)
    assert {output.shape for output in outputs} == {(2, 1, 64, 64)}


def test_the_bundled_encoder_builds_without_a_download_and_an_unknown_one_is_refused():
    network = SAUFNet(Architecture(**TINY | {"encoder": "facebook/dinov2-small"}, encoder_blocks=3), 56)
    assert network(torch.randn(2, 3, 56, 56))[0].shape == (2, 1, 56, 56)
    with pytest.raises(SemiSegError, match="the encoder must be"):
        SAUFNet(Architecture(**TINY | {"encoder": "no_such_net"}), 64)


@pytest.mark.parametrize(("blocks", "five_bit", "levels"), [(8, False, 250), (12, True, 30)])
def test_a_bundled_network_is_stored_in_16_megabytes_with_little_loss(tmp_path, blocks, five_bit, levels):
    architecture = Architecture(**read_recipe("default", task="lesion")["network"] | {"encoder_blocks": blocks})
    network, loaded = SAUFNet(architecture, 224), SAUFNet(architecture, 224)
    save_weights(network, tmp_path, eight_bit=True, five_bit=five_bit)
    load_weights(loaded, tmp_path)
    assert (tmp_path / "weights.safetensors").stat().st_size < 15_900_000
    for before, after in zip(network.parameters(), loaded.parameters(), strict=True):
        assert before.abs().max() <= 1
        assert (before - after).abs().max() <= before.abs().max() / (levels if before.ndim == 2 else 250) + 1e-7


def test_a_model_of_format_1_still_opens(tmp_path, tiny_lesion_model):
    shutil.copytree(tiny_lesion_model, tmp_path / "old")
    path = tmp_path / "old" / "model.json"
    write_json(path, read_json(path) | {"format_version": 1})
    image = torch.rand(3, 64, 64)
    old, new = (
        load_lesion_model(folder, device="cpu").predict(image)[0] for folder in (path.parent, tiny_lesion_model)
    )
    assert torch.equal(old, new)


def test_inference_averages_flips_of_the_unfolded_network(monkeypatch):
    monkeypatch.setattr("semiseg.device.Device.fast_dtype", None)
    network, image = SAUFNet(Architecture(**TINY), 64), torch.rand(3, 64, 64)
    with torch.no_grad():
        for _ in range(30):
            network(normalise(image[None]))
        logits, parts = network.eval()(normalise(torch.stack([image, image.flip(1, 2)])))
    main, structure, appearance = (
        (x[0, 0].sigmoid() + x[1, 0].sigmoid().flip(0, 1)) / 2
        for x in (logits, parts.structure_logits, parts.appearance_logits)
    )
    model = LesionModel(network, Preprocessing(size_px=64, views=2), choose_device("cpu"), "", "polyp")
    assert_close(model.predict(image), (main, reliability(main, structure, appearance)), atol=1e-4, rtol=0)


def bce(probability, target):
    return -(target * np.log(probability) + (1 - target) * np.log(1 - probability))


def seg(logits, target):
    probability, target = expit(logits.numpy()), target.numpy()
    dice = [(2 * (p * y).sum() + 1) / (p.sum() + y.sum() + 1) for p, y in zip(probability, target, strict=True)]
    return 1 - np.mean(dice) + bce(probability, target).mean()


def test_the_supervised_losses():
    (main, structure, appearance, joint), target = torch.randn(4, 3, 1, 5, 5), (torch.rand(3, 1, 5, 5) > 0.7).float()
    assert losses.seg_loss(main, target).item() == pytest.approx(seg(main, target), rel=1e-5)
    auxiliary = losses.auxiliary_loss(Decomposition(main, main, structure, appearance), joint, target)
    assert auxiliary.item() == pytest.approx(seg(structure, target) + seg(appearance, 1 - target) + seg(joint, target))


def test_reliability_pseudo_labels_and_errors_have_their_values_and_no_gradient():
    main = logits_of(0.98, 0.01, 0.9, 0.96)
    parts = Decomposition(main, main, logits_of(0.9, 0.21, 0.9, 0.5), logits_of(0.2, 0.71, 0.1, 0.5))
    reliable = losses.reliability_map(main, parts)
    labels, weights = losses.pseudo_labels(main, reliable, 0.95)
    errors = losses.labelled_errors(parts, torch.tensor([1.0, 0, 0, 1]))
    expected = [
        [0.92 * 0.7, 0.8 * 0.5, 0.8, 0],
        [1, 0, 1, 1],
        [0.92 * 0.7, 0.8 * 0.5, 0, 0],
        [0.1, 0.21, 0.9, 0.5],
        [0.2, 0.29, 0.9, 0.5],
    ]
    for tensor, values in zip((reliable, labels, weights, *errors), expected, strict=True):
        assert not tensor.requires_grad and tensor.flatten().tolist() == pytest.approx(values, abs=1e-6)


def test_consistency_is_a_weighted_mean_and_zero_without_a_confident_pixel():
    logits, target, weight = logits_of(0.8, 0.4, 0.1), *torch.tensor([[1, 0, 1], [0.5, 1, 0]]).reshape(2, 1, 1, 1, 3)
    assert losses.weighted_bce(logits, target, weight).item() == pytest.approx(-np.log(0.8**0.5 * 0.6) / 1.5, rel=1e-5)
    assert losses.weighted_bce(logits, target, 0 * weight).item() == 0


@pytest.mark.parametrize(("batch", "count"), [(2, 2), (3, 1), (5, 3)])
def test_an_image_never_gets_its_own_appearance(batch, count):
    others = losses.swapped(torch.arange(batch), count)
    assert len(others) == count and (others != torch.arange(count)).all()


def test_the_adversarys_losses():
    adversary = Adversary(4, 2e-4, CPU)
    real, fake, errors = 9 * torch.rand(2, 3, 4, 2, 2), torch.rand(2, 3, 4, 2, 2), torch.rand(2, 3, 1, 6, 6)
    with torch.no_grad():
        validity, uncertainty = (head.numpy() for head in adversary.discriminator(real.flatten(0, 1)))
        fooled = adversary.discriminator(fake.flatten(0, 1))[0].numpy()
    target = errors.numpy().reshape(6, 1, 2, 3, 2, 3).mean((3, 5))
    valid = bce(expit(validity), 1).mean()
    telling = valid + bce(expit(fooled), 0).mean() + ((uncertainty - target) ** 2).mean()
    assert adversary.discriminator_loss(real, fake, errors).item() == pytest.approx(telling, rel=1e-5)
    assert adversary.feedback(real).item() == pytest.approx(valid + (uncertainty**2).mean(), rel=1e-5)


def test_feedback_trains_only_the_network_and_the_adversary_only_itself():
    adversary = Adversary(4, 2e-4, CPU)
    features, errors = torch.rand(2, 3, 4, 2, 2, requires_grad=True), torch.rand(2, 3, 1, 6, 6, requires_grad=True)
    before = [weight.clone() for weight in adversary.parameters()]
    adversary.watch(features, errors)
    assert set(adversary.learn()) == {"discriminator", "generators"} and not adversary.learn()
    assert features.grad is None and errors.grad is None
    assert not any(map(torch.equal, before, adversary.parameters()))
    adversary.zero_grad()
    adversary.feedback(features).backward()
    assert features.grad.any() and all(weight.grad is None for weight in adversary.parameters())


def test_the_haar_transform():
    assert views.haar(torch.tensor([[[1.0, 2], [3, 5]]])).ravel().tolist() == [5.5, -1.5, -2.5, 0.5]
    image = torch.rand(3, 8, 12, dtype=torch.float64)
    assert_close(views.inverse_haar(views.haar(image)), image)


def test_a_wavelet_view_keeps_coarse_shape_and_a_colour_view_keeps_all_of_it():
    random, image = np.random.default_rng(0), 0.4 + 0.2 * torch.rand(3, 16, 16)
    changed = views.wavelet_view(image, random)
    assert (changed - image).abs().mean() > 0.005
    assert_close(*(x.reshape(3, 4, 4, 4, 4).mean((2, 4)) for x in (changed, image)), atol=1e-6, rtol=0)
    image[..., :9], image[..., 9:] = torch.tensor([[0.4, 0.25, 0.2], [0.8, 0.7, 0.6]])[..., None, None]
    seen = [views.colour_view(image, random).permute(1, 2, 0).numpy() for _ in range(30)]
    assert all(np.ptp(view[:, :9], (0, 1)).max() < 1e-6 and view[0, 8].sum() < view[0, 9].sum() for view in seen)
    assert 0 < sum(np.ptp(view, 2).max() == 0 for view in seen) < 15  # grey


@pytest.mark.parametrize("lesion", [0, 255])
def test_every_artefact_together_leaves_a_picture_with_no_lesion_or_no_skin_finite(lesion):
    shares = ("camera", "dark_corner", "hair", "ruler", "patch", "flat", "far")
    settings, random = Augmentation(colour=1, **{f"{name}_share": 1 for name in shares}), np.random.default_rng(0)
    for _ in range(10):
        image, _ = random_view(skin((80, 80))[0], np.full((80, 80), lesion, np.uint8), 64, settings, random, CPU)
        assert image.min() >= 0 and image.max() <= 1 and image.std() > 0.01


def test_framing_moves_a_picture_and_its_mask_together():
    pixels, mask = skin((80, 80))
    settings = Augmentation(zoom=1.35, turn_share=0.5, fill_share=0.3, far_share=0.3, beside_share=0.1)
    random = np.random.default_rng(0)
    for _ in range(40):
        image, target = random_view(pixels, mask * np.uint8(255), 64, settings, random, CPU)
        image, target = image.permute(1, 2, 0).numpy(), target[0].numpy()
        assert (np.abs(image[target > 0.99] * 255 - (105, 62, 44)) < 15).all()
        assert not (np.abs(image[target < 0.01] * 255 - (105, 62, 44)) < 10).all(-1).any()
