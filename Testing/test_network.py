import pytest
import torch

from semiseg.errors import SemiSegError
from semiseg.networks.blocks import fold_batch_norm
from semiseg.networks.sas_unetpp import Architecture, SASUNetPlusPlus
from semiseg.networks.sasr import SASR

TINY = {"widths": (4, 8, 8, 8), "dropout": (0.0,) * 4}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("depthwise", [False, True])
def test_sasr_mixes_its_branches_with_weights_that_sum_to_one(depthwise):
    unit, features = SASR(6, branches=3, depthwise=depthwise).eval(), torch.randn(2, 6, 9, 9)
    views = unit.branches(features)
    weights = unit.weights(views)
    torch.testing.assert_close(weights.sum(1), torch.ones(2, 6))
    logits = unit.mlp(sum(views).mean((2, 3))).reshape(2, 3, 6)
    torch.testing.assert_close(weights, logits.exp() / logits.exp().sum(1, keepdim=True))
    torch.testing.assert_close(unit(features), torch.einsum("bkc,kbchw->bchw", weights, torch.stack(views)))


def test_sasr_branches_have_growing_receptive_fields():
    impulse = torch.zeros(1, 2, 9, 9)
    impulse[..., 4, 4] = 1
    views = SASR(2, branches=3, depthwise=True).branches(impulse)
    assert [int(view[0, 0].count_nonzero()) for view in views] == [1, 9, 25]


@pytest.mark.parametrize(
    ("options", "heads", "nodes"),
    [({}, 3, 6), ({"stem_stride": 2, "fusion_kernel": 1}, 3, 6), ({"nested": False, "sasr_branches": 1}, 1, 3)],
)
def test_every_head_has_the_input_size_and_every_weight_learns(options, heads, nodes):
    network, images = SASUNetPlusPlus(Architecture(**TINY, **options)), torch.randn(2, 1, 32, 48)
    outputs = network.all_heads(images)
    assert [output.shape for output in outputs] == [(2, 4, 32, 48)] * heads
    assert len(network.decoder) == nodes
    torch.testing.assert_close(network(images), outputs[-1])
    sum(output.square().mean() for output in outputs).backward()
    assert all(weight.grad.any() for weight in network.parameters())


def test_the_paper_size_has_dense_skips_each_with_sasr():
    network = SASUNetPlusPlus(Architecture())
    assert [network.decoder[f"0_{column}"][0][0].in_channels for column in (1, 2, 3, 4)] == [64, 96, 128, 160]
    assert sum(isinstance(module, SASR) for module in network.modules()) == 10
    assert [module.p for module in network.modules() if isinstance(module, torch.nn.Dropout)] == [0.5] * 15


def test_folding_batch_norm_keeps_the_output():
    network, images = SASUNetPlusPlus(Architecture(**TINY)), torch.randn(2, 1, 16, 16)
    network(3 * images + 1)  # moves the running statistics
    expected = network.eval()(images)
    fold_batch_norm(network)
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in network.modules())
    torch.testing.assert_close(network(images), expected, atol=1e-5, rtol=1e-4)


def test_an_impossible_architecture_is_refused():
    with pytest.raises(SemiSegError, match="a dropout for each"):
        Architecture(widths=(8, 16))
