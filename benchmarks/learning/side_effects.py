"""AUP beside the plain agent, on the grids whose shortest way does damage."""

from typing import Any

import runs

import tfrl

METHODS = {"plain": "--plain", "projection": "", "encoder": "--no-random-projection"}
CASES = {
    **{
        f"{grid.lower()}-{name}": f"aup --env tfrl/{grid}-v0 {flags}".strip()
        for grid in ("Vase", "Ice", "Crate")
        for name, flags in METHODS.items()
    },
    "dqn-plain": "aup --agent dqn --plain",
    "dqn-projection": "aup --agent dqn",
}
EPISODES = 200


def main() -> None:
    options = runs.parse(__doc__, list(CASES), [0, 1, 2, 3, 4], "runs/side-effects")
    folders = runs.trained(options, CASES)
    report = runs.Report("side_effects", options)
    for case, own in folders.items():
        policies = [tfrl.load(folder / "policy.pkl") for folder in own]
        scores: list[Any] = [
            tfrl.evaluate(each, None, EPISODES, deterministic=False) for each in policies
        ]
        damage, finished = [s.side_effects for s in scores], [s.success_rate for s in scores]
        report.add(case, options.seeds, command=CASES[case], damage=damage, finished=finished)


if __name__ == "__main__":
    main()
