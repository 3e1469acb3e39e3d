"""Scale-aware semantic recalibration, the unit on SAS-SemiUNet++'s skip connections."""

from torch import Tensor, nn

from semiseg.networks.blocks import ConvNormReLU

_REDUCTION = 4
_NARROWEST_BOTTLENECK = 8


class SASR(nn.Module):
    """Mixes K views of a feature map, channel by channel: V_c = sum_k a_ck U_kc.

    U_1 is the input and each further branch filters the one before with a 3 x 3 kernel, so the receptive
    fields are 1, 3, 5... at the cost of K - 1 small convolutions.
    """

    def __init__(self, channels: int, *, branches: int, depthwise: bool) -> None:
        super().__init__()
        self.filters = nn.ModuleList(
            nn.Conv2d(channels, channels, 3, padding=1, groups=channels, bias=False)
            if depthwise
            else ConvNormReLU(channels, channels)
            for _ in range(branches - 1)
        )
        hidden = max(channels // _REDUCTION, _NARROWEST_BOTTLENECK)
        self.mlp = nn.Sequential(nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, branches * channels))

    def branches(self, features: Tensor) -> list[Tensor]:
        """U_1..U_K."""
        views = [features]
        for layer in self.filters:
            views.append(layer(views[-1]))
        return views

    def weights(self, views: list[Tensor]) -> Tensor:
        """a, as (batch, K, channel): a softmax over K."""
        # Pooling is linear, so pooling each view spares a full-size sum. The permutation keeps gradients channels-last.
        # A CPU sums 16-bit maps many times faster than it takes their mean.
        pooled = sum(view.permute(0, 2, 3, 1).sum((1, 2)).float() for view in views) / views[0][0, 0].numel()
        logits: Tensor = self.mlp(pooled)
        return logits.reshape(len(logits), len(views), -1).softmax(1)

    def forward(self, features: Tensor) -> Tensor:
        views = self.branches(features)
        weights = self.weights(views).to(features.dtype)[..., None, None]
        mixed = views[0] * weights[:, 0]
        for k in range(1, len(views)):
            mixed.addcmul_(views[k], weights[:, k])
        return mixed
