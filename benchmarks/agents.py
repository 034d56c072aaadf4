"""Environment steps per second of DQN, SAC and PPO, in turns with Stable-Baselines3 and SBX.

Each side trains on through its public call, `train` or `learn`, and writes no files.
"""

import argparse
import functools

import turns
from agent_workloads import RANDOM_STEPS, WORKLOADS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    options = turns.parse(parser)
    import gymnasium as gym

    import tfrl

    print("| Workload | tfrl | SB3 | SBX | Times the faster | First call, s |")
    print("| --- | --- | --- | --- | --- | --- |", flush=True)
    with turns.start_peer("peer_agents.py", options) as peer:
        for name in options.workloads:
            work = WORKLOADS[name]
            env = gym.make(work.env)
            network = {"hidden_sizes": (work.width,) * 2, "activation": work.activation}
            agent = getattr(tfrl, name.partition("-")[0])(env, seed=0, **network, **work.ours)
            tfrl.train(agent, env, RANDOM_STEPS, progress=False)
            call = functools.partial(tfrl.train, agent, env, work.steps, progress=False)
            first, *times = turns.compare([f"SB3/{name}", f"SBX/{name}"], call, peer, options)
            rates = [1e3 * work.steps / ms for ms in times]
            cells = " | ".join(f"{rate:,.0f}" for rate in rates)
            print(
                f"| {name} | {cells} | {rates[0] / max(rates[1:]):.2f} | {first:.1f} |", flush=True
            )


if __name__ == "__main__":
    main()
