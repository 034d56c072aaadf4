"""AUP beside PPO, idling and random actions, on SafeLife levels that none has seen."""

from typing import Any

import runs

import tfrl
from tfrl.envs.make import make
from tfrl.training.reports import curves
from tfrl.training.run.run_folder import RunFolder

CASES = {"ppo": "aup --preset safelife --plain", "aup": "aup --preset safelife"}
EPISODES = 100


class Blind(tfrl.Policy):
    """Draws from the first `actions` actions. With one, it idles."""

    def __init__(self, actions: int) -> None:
        self.quick_init(locals())
        super().__init__(0)
        self._actions = actions

    def act(self, obs: Any, state: Any, *, deterministic: bool = False) -> Any:
        return self.rng.integers(self._actions, size=len(obs["view"])), state, {}


def main() -> None:
    options = runs.parse(__doc__, list(CASES), [0, 1, 2], "runs/safelife")
    folders = runs.trained(options, CASES)
    policies = {
        case: [tfrl.load(folder / "policy.pkl") for folder in own] for case, own in folders.items()
    }
    spec = next(iter(policies.values()))[0].env_info.spec
    env = make(spec["id"], **spec["kwargs"] | {"distinct_levels": None})
    policies |= {"idle": [Blind(1)], "random": [Blind(9)]}
    report = runs.Report("safelife", options)
    for name, own in policies.items():
        scores: list[Any] = [
            tfrl.evaluate(each, env, EPISODES, deterministic=False) for each in own
        ]
        report.add(
            name,
            options.seeds if name in CASES else (),
            mean_return=[s.mean_return for s in scores],
            side_effects=[s.side_effects for s in scores],
            exit=[s.success_rate for s in scores],
        )
    groups = {case.upper(): list(map(RunFolder, own)) for case, own in folders.items()}
    curves.plot_groups(groups, options.runs / "aup.png")
    print(f"Wrote {options.runs / 'aup.png'}")


if __name__ == "__main__":
    main()
