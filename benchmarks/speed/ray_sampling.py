"""Steps per second of a slow environment on one and two Ray workers. Run it under loopback.py."""

import argparse
import statistics
import time
from typing import Any

import gymnasium as gym
import loopback
import turns

import tfrl

_SECONDS = 0.02  # Of processor time in each step.


class Slow(gym.Wrapper):
    def step(self, action: Any) -> Any:
        end = time.thread_time() + _SECONDS
        while time.thread_time() < end:
            pass
        return self.env.step(action)


def main() -> None:
    turns.Report.add_flag(parser := argparse.ArgumentParser(description=__doc__))
    report = turns.Report("ray_sampling", parser.parse_args())
    if not loopback.is_isolated():
        raise SystemExit("run this under loopback.py, as make benchmark-ray does")
    env = Slow(gym.make("Pendulum-v1"))
    cases = {"In process": (1, None), "One worker": (1, "local"), "Two workers": (2, "local")}
    samplers = [tfrl.Sampler(env, None, 4, 40, n, ray_address=at) for n, at in cases.values()]

    def rate(sampler: tfrl.Sampler) -> float:
        start = time.perf_counter()
        return 40 * len(sampler.obtain_samples(random=True)) / (time.perf_counter() - start)

    rounds = [list(map(rate, samplers)) for _ in range(4)][1:]
    rates = list(map(statistics.median, zip(*rounds, strict=True)))
    for name, each, sampler in zip(cases, rates, samplers, strict=True):
        report.add(name, rate=each)
        sampler.close()


if __name__ == "__main__":
    main()
