"""Each planner as an eager PyTorch loop, and pytorch_mppi. It runs on a GPU if there is one.

A name is `WORKLOAD-PLANNER-ENVS`. Candidates share the model's noise, as they do in tfrl.
"""

import functools
import itertools
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

sys.path.append(str(Path(__file__).parents[1] / "speed"))
from workloads import WORKLOADS, Workload, serve

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
Objective = Callable[[torch.Tensor], torch.Tensor]
# Not `torch.set_default_device`, which would slow this peer by a Python hook in every operation.
rand, randn, zeros = (
    functools.partial(make, device=DEVICE) for make in (torch.rand, torch.randn, torch.zeros)
)


class Model:
    """An untrained Gaussian ensemble with one particle for each member."""

    def __init__(self, work: Workload) -> None:
        sizes = (work.obs_dim + work.action_dim, *work.hidden_sizes, 2 * work.obs_dim)
        self.work, count = work, work.members
        self.layers = [
            ((2 * rand(count, a, b) - 1) / a**0.5, zeros(count, 1, b))
            for a, b in itertools.pairwise(sizes)
        ]

    def step(self, obs: torch.Tensor, action: torch.Tensor) -> torch.Tensor:
        """On `[E, B, ...]`."""
        x = torch.cat([obs, action], -1)
        for kernel, bias in self.layers[:-1]:
            x = torch.nn.functional.silu(torch.baddbmm(bias, x, kernel), inplace=True)
        mean, raw = torch.baddbmm(self.layers[-1][1], x, self.layers[-1][0]).chunk(2, -1)
        std = (np.exp(-10) + 1 / (np.exp(-0.5) + torch.exp(-raw))).sqrt()
        return obs + mean + std * randn(len(obs), 1, obs.shape[-1])

    def returns(self, obs: torch.Tensor, plans: torch.Tensor) -> torch.Tensor:
        """`[M, N]`, from `[M, D]` and `[M, N, H, A]`."""
        state = obs.repeat_interleave(plans.shape[1], 0).expand(self.work.members, -1, -1)
        total = zeros(state.shape[:2])
        for action in plans.flatten(0, 1).unbind(1):
            state = self.step(state, action.expand(len(state), -1, -1))
            total -= cost(state, action)
        return total.mean(0).view(plans.shape[:2])


def cost(obs: torch.Tensor, action: torch.Tensor) -> torch.Tensor:
    return obs.square().sum(-1) + action.square().sum(-1)


def best(plans: torch.Tensor, scores: torch.Tensor, count: int) -> torch.Tensor:
    return plans.take_along_dim(scores.topk(count).indices[:, :, None, None], 1)


def white(mean: torch.Tensor, count: int) -> torch.Tensor:
    return randn(len(mean), count, *mean.shape[2:])


def shooting(work: Workload, objective: Objective, mean: torch.Tensor) -> torch.Tensor:
    plans = 2 * rand(len(mean), work.candidates, *mean.shape[2:]) - 1
    return best(plans, objective(plans), 1)


def cem(work: Workload, objective: Objective, mean: torch.Tensor) -> torch.Tensor:
    variance = torch.full_like(mean, 0.25)
    for _ in range(work.iterations):
        plans = (mean + variance.sqrt() * white(mean, work.candidates)).clamp(-1, 1)
        spread, centre = torch.var_mean(best(plans, objective(plans), work.elites), 1, keepdim=True)
        mean, variance = mean.lerp(centre, 0.9), variance.lerp(spread, 0.9)
    return mean


def icem(work: Workload, objective: Objective, mean: torch.Tensor) -> torch.Tensor:
    std, kept = torch.full_like(mean, 0.5), int(np.ceil(0.3 * work.elites))
    amplitudes = 1 / torch.arange(work.horizon // 2 + 1, device=DEVICE).clamp(min=1)[:, None]
    amplitudes /= torch.fft.irfft(amplitudes, work.horizon, 0).norm()
    leaders, top = mean.expand(-1, kept, -1, -1), zeros(len(mean), 0)
    for i in range(work.iterations):
        draws = white(mean, max(int(work.candidates / 1.3**i), 2 * work.elites))
        draws = torch.fft.irfft(amplitudes * torch.fft.rfft(draws, dim=2), work.horizon, 2)
        last = [mean] * (i == work.iterations - 1)
        plans = torch.cat([(mean + std * draws).clamp(-1, 1), *last, leaders], 1)
        scores = torch.cat([objective(plans[:, : plans.shape[1] - top.shape[1]]), top], 1)
        elites = best(plans, scores, work.elites)
        spread, centre = torch.std_mean(elites, 1, keepdim=True)
        mean, std = mean.lerp(centre, 0.9), std.lerp(spread, 0.9)
        leaders, top = elites[:, :kept], scores.topk(kept).values
    return leaders[:, :1]


def mppi(work: Workload, objective: Objective, mean: torch.Tensor) -> torch.Tensor:
    plans = (mean + 0.5 * white(mean, work.candidates)).clamp(-1, 1)
    return (objective(plans).softmax(1)[:, :, None, None] * plans).sum(1, keepdim=True)


def packaged_mppi(model: Model) -> Callable[[], object]:
    from pytorch_mppi import MPPI

    work, bound = model.work, torch.ones(model.work.action_dim, device=DEVICE)

    def dynamics(obs: torch.Tensor, action: torch.Tensor) -> torch.Tensor:
        by_member = (x.reshape(work.members, -1, x.shape[-1]) for x in (obs, action))
        return model.step(*by_member).flatten(0, 1)

    sizes = {
        "num_samples": work.candidates,
        "horizon": work.horizon,
        "rollout_samples": work.particles,
    }
    limits = {"u_min": -bound, "u_max": bound, "device": DEVICE}
    controller = MPPI(dynamics, cost, work.obs_dim, torch.diag(0.25 * bound), **sizes, **limits)
    return lambda: controller.command(torch.ones(work.obs_dim)).cpu().numpy()


def prepare(name: str) -> Callable[[], object]:
    workload, planner, envs = name.split("-")
    model = Model(work := WORKLOADS[workload])
    if planner == "pytorch_mppi":
        return packaged_mppi(model)
    search = {"cem": cem, "icem": icem, "mppi": mppi, "shooting": shooting}[planner]
    obs = np.ones((int(envs), work.obs_dim), np.float32)
    start = zeros(len(obs), 1, work.horizon, work.action_dim)

    def plan() -> np.ndarray:
        objective = functools.partial(model.returns, torch.from_numpy(obs).to(DEVICE))
        return search(work, objective, start)[:, 0, 0].cpu().numpy()

    return plan


if __name__ == "__main__":
    print(f"PyTorch runs on: {DEVICE}", file=sys.stderr)
    if DEVICE == "cuda":
        torch.set_float32_matmul_precision("high")  # TensorFloat-32, as XLA uses by default.
    with torch.inference_mode():
        serve(prepare)
