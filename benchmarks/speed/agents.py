"""Environment steps per second of DQN, SAC and PPO, in turns with Stable-Baselines3 and SBX.

Each side trains on through its public call, `train` or `learn`, and writes no files.
"""

import argparse
import functools
from collections.abc import Callable

import turns
from agent_workloads import RANDOM_STEPS, WORKLOADS


def training(name: str) -> Callable[[], object]:
    """A call that trains tfrl's agent on, for the steps of that workload."""
    import gymnasium as gym

    import tfrl

    work = WORKLOADS[name]
    env = gym.make(work.env)
    network = {"hidden_sizes": (work.width,) * 2, "activation": work.activation}
    agent = getattr(tfrl, name.partition("-")[0])(env, seed=0, **network, **work.ours)
    tfrl.train(agent, env, RANDOM_STEPS, progress=False)
    return functools.partial(tfrl.train, agent, env, work.steps, progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    options = turns.parse(parser)
    report = turns.Report("agents", options)
    with turns.start_peer("peer_agents.py", options) as peer:
        for name in options.workloads:
            work, call = WORKLOADS[name], training(name)
            first, *times = turns.compare([f"SB3/{name}", f"SBX/{name}"], call, peer, options)
            own, sb3, sbx = (1e3 * work.steps / ms for ms in times)
            lead = own / max(sb3, sbx)
            report.add(name, tfrl=own, sb3=sb3, sbx=sbx, lead=lead, first_call_s=first)


if __name__ == "__main__":
    main()
