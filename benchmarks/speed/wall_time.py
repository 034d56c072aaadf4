"""Seconds from the start of a process until it has learned, beside mbrl-lib's PETS.

Both sides play the same starts, on all cores and one after the other. Imports and compiling count.
A side has learned when three episodes in a row reach the target on average.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

import turns

TARGETS = {"Pendulum-v1": -250.0, "Reacher-v5": -5.0}
_EPISODES, _WINDOW = 30, 3


def our_returns(env_id: str, seed: int) -> Iterator[float]:
    """The episodes of `experiments/mpc.py` with its defaults. Like the peer, it saves nothing."""
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # As the commands have it.
    from tfrl.experiments import mpc

    import tfrl
    from tfrl import script

    settings = mpc.Settings(env=env_id, seed=seed, preset="fast").resolved()
    env = script.make_env(settings, env_id, "vector")
    agent = mpc.build_agent(settings, env)
    sampler = tfrl.Sampler(env, agent, 1, 1000, seed=seed)
    while True:
        agent.observe(step := sampler.step())
        yield from (path["rewards"].sum() for path in step.paths)
        agent.update()


def starts(env_id: str, seed: int) -> list[int]:
    """The seeds with which our side resets the environment."""
    import tfrl
    from tfrl.sampling.slots import episode_seed

    root = tfrl.Sampler(env_id, None, 1, 1, seed=seed).get_state()["seed"]
    return [episode_seed(root, 0, episode) for episode in range(_EPISODES)]


def race(command: list[object], target: float) -> tuple[bool, float, int]:
    """Whether it learned, and the seconds and episodes. The command prints each return."""
    start, learned = time.perf_counter(), False
    returns: list[float] = []
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            returns.append(float(line))
            learned = len(returns) >= _WINDOW and statistics.mean(returns[-_WINDOW:]) >= target
            if learned or len(returns) == _EPISODES:
                break
        else:
            raise SystemExit(f"{command[1]} stopped early")
        seconds = time.perf_counter() - start
        process.kill()
    return learned, seconds, len(returns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--envs", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--our-side", action="store_true", help=argparse.SUPPRESS)
    options = turns.parse(parser)
    if options.our_side:
        for total in our_returns(options.envs[0], options.seeds[0]):
            print(total, flush=True)
    peer = [options.peer_python, turns.PEERS / "peer_pets.py"]
    report = turns.Report("wall_time", options)
    for env_id in options.envs:
        ours, theirs = [], []
        for seed in options.seeds:
            own = [sys.executable, __file__, *sys.argv[1:], "--our-side", "--envs", env_id]
            ours.append(race([*own, "--seeds", seed], TARGETS[env_id]))
            theirs.append(race([*peer, env_id, seed, *starts(env_id, seed)], TARGETS[env_id]))
        for side, races in {"tfrl": ours, "mbrl-lib": theirs}.items():
            learned, seconds, episodes = zip(*races, strict=True)
            found = {"learned": learned, "seconds": seconds, "episodes": episodes}
            report.add(f"{env_id}/{side}", options.seeds, task=env_id, side=side, **found)


if __name__ == "__main__":
    main()
