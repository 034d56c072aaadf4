"""The planning workloads, and the stopwatch that every contender is timed with.

Only the standard library is imported here, because peers run in environments of their own.
"""

import contextlib
import dataclasses
import functools
import itertools
import json
import sys
import time
from collections.abc import Callable


@dataclasses.dataclass(frozen=True)
class Workload:
    """One CEM plan for one environment, in float32, through a Gaussian SiLU ensemble."""

    obs_dim: int
    action_dim: int
    members: int
    hidden_sizes: tuple[int, ...]
    candidates: int
    particles: int
    horizon: int
    iterations: int
    elite_share: float = 0.1

    @property
    def elites(self) -> int:
        return int(self.elite_share * self.candidates)

    @property
    def gflop(self) -> float:
        """Work in the matrix products of one plan."""
        sizes = (self.obs_dim + self.action_dim, *self.hidden_sizes, 2 * self.obs_dim)
        rows = self.candidates * self.particles * self.horizon * self.iterations
        return 2 * rows * sum(a * b for a, b in itertools.pairwise(sizes)) / 1e9


WORKLOADS = {
    "small": Workload(3, 1, 5, (64, 64), 200, 5, 15, 4),
    "single": Workload(17, 6, 1, (256, 256), 1024, 1, 10, 8),
    "pets": Workload(17, 6, 5, (200, 200, 200, 200), 400, 5, 30, 5),
}
PLANNERS = ("cem", "icem", "mppi", "shooting")  # The last two run one iteration.
VAE_BATCH, VAE_LATENTS = 32, 16  # On 64 x 64 colour pictures.


def serve(prepare: Callable[[str], Callable[[], object]]) -> None:
    """Be a peer: answer each line `NAME SECONDS` with the times of the call prepared for NAME."""
    prepared = functools.cache(prepare)
    for line in sys.stdin:
        name, seconds = line.split()
        with contextlib.redirect_stdout(sys.stderr):
            times = time_calls(prepared(name), float(seconds))
        print(json.dumps(times), flush=True)


def time_calls(call: Callable[[], object], seconds: float, at_least: int = 1) -> list[float]:
    """Repeat `call` for about `seconds`, and return each call's milliseconds."""
    times: list[float] = []
    while len(times) < at_least or sum(times) < 1e3 * seconds:
        start = time.perf_counter()
        call()
        times.append(1e3 * (time.perf_counter() - start))
    return times
