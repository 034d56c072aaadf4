"""The same VAE in PyTorch, timed on request. It runs in the peers' environment.

Each line on standard input is `TASK SECONDS`, and the answer is a JSON list of milliseconds. It
uses channels-last memory and fused Adam, which are PyTorch's fastest settings on a CPU.
"""

import itertools
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

sys.path.append(str(Path(__file__).parents[1] / "speed"))
from workloads import VAE_BATCH, VAE_LATENTS, serve


def stack(layer: Any, channels: tuple[int, ...]) -> list[Any]:
    pairs = itertools.pairwise(channels)
    return [part for a, b in pairs for part in (layer(a, b, 4, 2, 1), nn.ReLU(inplace=True))]


def main() -> None:
    torch.set_flush_denormal(True)  # As TensorFlow does.
    relu = nn.ReLU(inplace=True)
    trunk = nn.Sequential(
        *stack(nn.Conv2d, (3, 32, 32, 64, 64)), nn.Flatten(), nn.Linear(1024, 256), relu
    )
    mean, log_std = nn.Linear(256, VAE_LATENTS), nn.Linear(256, VAE_LATENTS)
    decoder = nn.Sequential(
        *(nn.Linear(VAE_LATENTS, 256), relu, nn.Linear(256, 1024), relu),
        nn.Unflatten(1, (64, 4, 4)),
        *stack(nn.ConvTranspose2d, (64, 64, 32, 32, 3))[:-1],
    )
    whole = nn.ModuleList([trunk, mean, log_std, decoder]).to(memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(whole.parameters(), 1e-4, fused=True)
    batch = np.random.default_rng(0).integers(256, size=(VAE_BATCH, 64, 64, 3), dtype=np.uint8)

    def floats(pictures: np.ndarray) -> Any:
        return torch.from_numpy(pictures).permute(0, 3, 1, 2).float() / 255

    def train() -> float:
        features = trunk(x := floats(batch))
        m, log_s = mean(features), log_std(features)
        logits = decoder(m + log_s.exp() * torch.randn_like(m))
        misfit = nn.functional.binary_cross_entropy_with_logits(logits, x, reduction="sum")
        loss = (misfit + 0.5 * (m**2 + (2 * log_s).exp() - 1 - 2 * log_s).sum()) / len(batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    def encode() -> np.ndarray:
        with torch.inference_mode():
            return mean(trunk(floats(batch[:1]))).numpy()

    print(sum(weight.numel() for weight in whole.parameters()), flush=True)
    serve({"train": train, "encode": encode}.__getitem__)


if __name__ == "__main__":
    main()
