"""The generators and the two-headed discriminator behind SAUF-Net's uncertainty feedback. Inference has neither."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from semiseg_training import team

_NOISE_CHANNELS = 16


def adversarial_loss(validity_logits: Tensor, real: bool) -> Tensor:
    return functional.binary_cross_entropy_with_logits(validity_logits, torch.full_like(validity_logits, real))


def _trunk(inputs: int, width: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, width, 3, padding=1), nn.LeakyReLU(0.2), nn.Conv2d(width, width, 3, padding=1)]


class Discriminator(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.trunk = nn.Sequential(*_trunk(channels, channels), nn.LeakyReLU(0.2))
        self.validity, self.uncertainty = nn.Conv2d(channels, 1, 1), nn.Conv2d(channels, 1, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of D_v, and D_u, for each place of the feature map."""
        shared = self.trunk(features.float())
        return self.validity(shared), self.uncertainty(shared).sigmoid()


class Adversary(nn.Module):
    """Features come in pairs: F_s, then F_a. Each has its generator, and they share the discriminator."""

    def __init__(self, channels: int, rate: float, device: torch.device) -> None:
        super().__init__()
        self.discriminator = Discriminator(channels)
        self.generators = nn.ModuleList(nn.Sequential(*_trunk(_NOISE_CHANNELS, channels), nn.ReLU()) for _ in range(2))
        self.to(device)
        self.optimisers = [
            torch.optim.Adam(part.parameters(), rate, betas=(0.5, 0.999))
            for part in (self.discriminator, self.generators)
        ]
        self._watched: list[tuple[list[Tensor], list[Tensor], list[Tensor]]] = []  # features, fakes and errors

    def discriminator_loss(
        self, features: Sequence[Tensor], fakes: Sequence[Tensor], errors: Sequence[Tensor]
    ) -> Tensor:
        losses = []
        for real, fake, error in zip(features, fakes, errors, strict=True):
            validity, uncertainty = self.discriminator(real)
            target = functional.adaptive_avg_pool2d(error, uncertainty.shape[2:])
            telling = adversarial_loss(validity, True) + adversarial_loss(self.discriminator(fake.detach())[0], False)
            losses.append(telling + functional.mse_loss(uncertainty, target))
        return torch.stack(losses).mean()

    def watch(self, features: Sequence[Tensor], errors: Sequence[Tensor]) -> None:
        """Keep a batch for `learn`. No gradient reaches the network."""
        count, _, rows, columns = features[0].shape
        noise = torch.randn(2, count, _NOISE_CHANNELS, rows, columns, device=features[0].device)
        fakes = [generator(z) for generator, z in zip(self.generators, noise, strict=True)]
        self._watched.append(([real.detach() for real in features], fakes, [error.detach() for error in errors]))

    def learn(self) -> dict[str, Tensor]:
        """One step of the discriminator, then one of the generators, on the batches that the team has watched."""
        batches, self._watched = self._watched, []
        if not batches:
            return {}
        telling = self._descend(0, [self.discriminator_loss(*batch) for batch in batches])
        fooling = [adversarial_loss(self._frozen(fake)[0], True) for _, fakes, _ in batches for fake in fakes]
        return {"discriminator": telling, "generators": self._descend(1, fooling)}

    def feedback(self, features: Sequence[Tensor]) -> Tensor:
        """L_uf = mean over k of adv(D_v(F_k), 1) + MSE(D_u(F_k), 0), with the discriminator frozen."""
        heads = map(self._frozen, features)
        return torch.stack([adversarial_loss(valid, True) + unsure.square().mean() for valid, unsure in heads]).mean()

    def _frozen(self, features: Tensor) -> tuple[Tensor, Tensor]:
        weights = {name: weight.detach() for name, weight in self.discriminator.named_parameters()}
        heads: tuple[Tensor, Tensor] = torch.func.functional_call(self.discriminator, weights, features)
        return heads

    def _descend(self, part: int, losses: list[Tensor]) -> Tensor:
        loss = torch.stack(losses).mean()
        self.optimisers[part].zero_grad()
        torch.autograd.backward(loss)
        team.average_gradients(self.optimisers[part].param_groups[0]["params"])
        self.optimisers[part].step()
        return loss.detach()
