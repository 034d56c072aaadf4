"""How soon NEC and a tuned Double DQN reach the goal of the 8 x 8 room in 9 of 10 episodes."""

import dataclasses
import os
from typing import Any

import runs
from mechanisms import SPARSE, floor, frames, grid, stepping
from tfrl.experiments import explore

import tfrl
from tfrl.agents.exploration.settings import NECSettings

EVERY, MOST_STEPS = 20, 3000
_PRESET = dataclasses.asdict(explore.Episodic())
_TUNED = {"update_every": 4, "updates": 4, "random_steps": 32, "tau": 0.2, "discount": 0.9}
_TUNED |= {"n_step": 3, "epsilon_steps": 1, "epsilon_end": 0.1, "learning_rate": 0.01}
_TUNED |= {"decay_steps": 0, "prioritized": True}
_NEC = {name: _PRESET[name] for name in NECSettings.names()}
_NO_PRIOR = {"nec_prior": 0, "n_step": 30, "discount": 0.9, "learning_rate": 3e-3}
AGENTS: dict[str, tuple[str, dict[str, Any]]] = {
    "nec": ("NEC", _NEC),
    "nec-no-prior": ("NEC", _NEC | _NO_PRIOR),
    "dqn": ("DQN", SPARSE | _TUNED),
}


def greedy_arrives(agent: Any, env: Any) -> bool:
    """The outcome of an episode, from one batch of actions, since nothing in it is random."""
    cells, at = floor(env), env.start
    actions = dict(zip(cells, agent.policy.get_actions(frames(env, cells))[0], strict=True))
    for _ in cells:
        at = at if at == env.goal else env.moved(at, actions[at])
    return at == env.goal


def milestones(kind: str, settings: dict[str, Any], seed: int) -> tuple[int, int, int]:
    """Steps to the first goal, to 9 of 10 greedy episodes, and to 9 of 10 training episodes.

    A greedy episode is played every `EVERY` steps, and the count is that of the first of the nine.
    """
    env = grid("Room", 8)
    agent = getattr(tfrl, kind)(env, backbone=explore.flattening(env), seed=seed, **settings)
    wins: list[bool] = []
    arrivals: list[int] = []
    first = greedy = training = MOST_STEPS
    with stepping(agent, env, seed) as step:
        for now in range(1, MOST_STEPS):
            wins += [path["terminated"][-1] for path in step().paths]
            first = min(first, now) if any(wins) else first
            training = min(training, now) if sum(wins[-10:]) >= 9 else training
            if now % EVERY == 0 and greedy_arrives(agent, env):
                arrivals = [then for then in (*arrivals, now) if now - then < 10 * EVERY]
                greedy = min(greedy, arrivals[0]) if len(arrivals) >= 9 else greedy
            if max(greedy, training) < MOST_STEPS:
                break
    return first, greedy, training


def main() -> None:
    options = runs.parse(__doc__, list(AGENTS), list(range(20)))
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    report = runs.Report("episodic", options)
    for case in options.cases:
        found = (milestones(*AGENTS[case], seed) for seed in options.seeds)
        first, greedy, training = zip(*found, strict=True)
        report.add(case, options.seeds, first_goal=first, greedy=greedy, training=training)


if __name__ == "__main__":
    main()
