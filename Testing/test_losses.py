import math

import numpy as np
import pytest
import torch
from scipy.stats import entropy

from semiseg.networks.sas_unetpp import Architecture, SASUNetPlusPlus
from semiseg_training.losses import cross_entropy, dice_loss, one_class_loss, ramp, scr_loss
from semiseg_training.optimisers import Optimisation, orthogonalise


def pixels(*probabilities):
    return torch.tensor(probabilities).T[None, :, None]


def test_scr_matches_a_value_worked_out_by_hand():
    # KL(P||Q) = 0.5 ln(0.5/0.9) + 0.5 ln(0.5/0.1) = 0.51083; KL(Q||P) = 0.36806; the second pixel agrees.
    first, second = pixels([0.5, 0.5], [0.2, 0.8]).log(), pixels([0.9, 0.1], [0.2, 0.8]).log()
    assert scr_loss(first, second).item() == pytest.approx((0.51083 + 0.36806) / 2 / 2, abs=1e-5)


def test_scr_matches_scipy_and_trains_both_passes():
    logits = torch.randn(2, 3, 4, 5, 6, generator=torch.Generator().manual_seed(1), requires_grad=True)
    p, q = logits.detach().softmax(2).numpy()
    loss = scr_loss(*logits)
    assert loss.item() == pytest.approx(np.mean(entropy(p, q, axis=1) + entropy(q, p, axis=1)) / 2, rel=1e-5)
    loss.backward()
    assert logits.grad[0].any() and logits.grad[1].any()


@pytest.mark.parametrize("dropout", [0.0, 0.5])
def test_scr_is_zero_exactly_without_dropout(dropout):
    torch.manual_seed(0)
    network, images = SASUNetPlusPlus(Architecture(widths=(4, 8), dropout=(dropout,) * 2)), torch.randn(2, 1, 8, 8)
    assert (scr_loss(network(images), network(images)).item() == 0) == (dropout == 0)


@pytest.mark.parametrize(("epoch", "weight"), [(0, 0.00067379), (100, 0.02865048), (200, 0.1), (350, 0.1)])
def test_the_ramp_has_the_papers_values(epoch, weight):
    assert 0.1 * ramp(epoch, 200) == pytest.approx(weight, rel=1e-5)


def test_supervised_losses_match_values_worked_out_by_hand():
    logits, target = pixels([0.8, 0.2], [0.4, 0.6]).log(), pixels([1.0, 0.0], [0.0, 1.0])
    assert cross_entropy(logits, target).item() == pytest.approx(-(math.log(0.8) + math.log(0.6)) / 2)
    assert dice_loss(logits, target).item() == pytest.approx(1 - (1.6 / 1.8 + 1.2 / 1.4) / 2, abs=1e-5)


def test_a_cavity_mask_says_nothing_about_the_other_classes():
    outside = pixels([1.0, 0, 0, 0])
    for prediction in ([0.7, 0.1, 0.1, 0.1], [0.05, 0.05, 0.8, 0.1]):
        assert one_class_loss(pixels(prediction).log(), outside, 3).item() == pytest.approx(-math.log(0.9), rel=1e-5)


def test_the_rate_warms_up_holds_and_decays():
    paper = Optimisation(name="sgd", rate=0.01, weight_decay=0, decay_power=0.9)
    assert [paper.rate_at(share) for share in (0, 0.5, 1)] == pytest.approx([0.01, 0.01 * 0.5**0.9, 0])
    held = Optimisation(name="muon", rate=1, weight_decay=0, warmup_share=0.1, hold_share=0.5)
    assert [held.rate_at(share) for share in (0, 0.3, 0.75)] == pytest.approx([0.02, 1, 0.5])


def test_muon_evens_out_the_singular_values():
    matrix = torch.randn(40, 12, generator=torch.Generator().manual_seed(0)) * torch.linspace(1, 20, 12)
    values = torch.linalg.svdvals(orthogonalise(matrix))
    assert 0.6 < values.min() <= values.max() < 1.25
