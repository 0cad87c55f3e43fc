"""A sparse autoencoder: its arithmetic, reading one in SAELens's format, and training a small one."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from carnet.base.errors import BadInput
from carnet.features.analyze.sae_files import WEIGHTS, SaeConfig

_BATCH = 256
_LEARNING_RATE = 2e-3


@dataclass
class Autoencoder:
    """The weights have SAELens's names."""

    W_enc: Tensor
    b_enc: Tensor
    W_dec: Tensor
    b_dec: Tensor
    threshold: Tensor | None = None
    k: int | None = None
    subtracts_b_dec: bool = True

    def encode(self, x: Tensor) -> Tensor:
        pre = (x - self.b_dec if self.subtracts_b_dec else x) @ self.W_enc + self.b_enc
        if self.k:
            largest = pre.topk(self.k, dim=-1)
            return torch.zeros_like(pre).scatter(-1, largest.indices, largest.values.relu())
        return pre.relu() if self.threshold is None else pre.relu() * (pre > self.threshold)

    def decode(self, features: Tensor) -> Tensor:
        return features @ self.W_dec + self.b_dec

    def weights(self) -> dict[str, Tensor]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}


def read_autoencoder(folder: Path, config: SaeConfig, device: torch.device | str = "cpu") -> Autoencoder:
    try:
        saved = load_file(folder / WEIGHTS)
    except (SafetensorError, OSError) as error:
        raise BadInput(f"{WEIGHTS} cannot be read: {error}.", "Copy or download it again.") from None
    width, features = config.d_in, config.d_sae
    shapes = {"W_enc": (width, features), "b_enc": (features,), "W_dec": (features, width), "b_dec": (width,)}
    if config.architecture == "jumprelu":
        shapes["threshold"] = (features,)
    for name, shape in shapes.items():
        if name not in saved or saved[name].shape != shape or not saved[name].float().isfinite().all():
            raise BadInput(f"{WEIGHTS} holds no finite {name} of shape {list(shape)}, which cfg.json calls for.")
    # Early versions saved a factor for each feature, which is 1 unless the autoencoder was fine-tuned.
    if unknown := [name for name, value in saved.items() if name not in shapes and not (value == 1).all()]:
        raise BadInput(f"{WEIGHTS} also holds {', '.join(unknown)}, which Carnet does not know how to apply.")
    weights = {name: saved[name].to(device, torch.float32) for name in shapes}
    if config.rescale_acts_by_decoder_norm:
        norms = weights["W_dec"].norm(dim=1).clamp_min(1e-12)
        weights |= {name: weights[name] * norms for name in ("W_enc", "b_enc")}
        weights["W_dec"] = weights["W_dec"] / norms[:, None]
    return Autoencoder(**weights, k=config.k, subtracts_b_dec=config.apply_b_dec_to_input)


class Training:
    """Adam on the squared error, with a penalty on the features' sum where there is no k.

    It trains on activations that are centred and scaled to unit variance, so that one learning rate and one penalty
    suit every model and layer. `result` folds that into the weights.
    """

    def __init__(
        self, activations: Tensor, device: torch.device, features: int, k: int | None, penalty: float, seed: int
    ) -> None:
        self._activations, self._penalty = activations, 0.0 if k else penalty
        self._mean = activations.mean(0).to(device)
        self._scale = max(float(activations.var(0).mean().sqrt()), 1e-12)
        self._random = torch.Generator().manual_seed(seed)
        width = activations.shape[1]
        directions = torch.nn.functional.normalize(torch.randn(features, width, generator=self._random)).to(device)
        zeros = torch.zeros(features, device=device), torch.zeros(width, device=device)
        self._sae = Autoencoder(0.3 * directions.T.contiguous(), zeros[0], directions, zeros[1], k=k)

    def steps(self, count: int) -> Iterator[int]:
        sae = self._sae
        optimizer = torch.optim.Adam([weight.requires_grad_() for weight in sae.weights().values()], _LEARNING_RATE)
        for step in range(count):
            optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min(1, 5 * (1 - step / count))
            chosen = torch.randint(len(self._activations), (_BATCH,), generator=self._random)
            batch = (self._activations[chosen].to(self._mean) - self._mean) / self._scale
            with torch.enable_grad():
                features = sae.encode(batch)
                loss = (sae.decode(features) - batch).square().sum() + self._penalty * features.sum()
                optimizer.zero_grad()
                (loss / _BATCH).backward()  # type: ignore[no-untyped-call]
            optimizer.step()
            # Longer directions would let the features shrink, and so dodge the penalty.
            sae.W_dec.data /= sae.W_dec.data.norm(dim=1, keepdim=True)
            yield step + 1

    def result(self) -> Autoencoder:
        """For the activations as they are. A feature's value is then a length in their space."""
        weights = {name: weight.detach().clone() for name, weight in self._sae.weights().items()}
        weights["b_enc"] *= self._scale
        weights["b_dec"] = self._mean + self._scale * weights["b_dec"]
        return Autoencoder(weights["W_enc"], weights["b_enc"], weights["W_dec"], weights["b_dec"], k=self._sae.k)
