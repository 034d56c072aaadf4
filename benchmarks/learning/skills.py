"""The cells that the skills of EDL and of DIAYN cover, and the figure."""

from collections.abc import Sequence
from typing import Any

import goal_measures as measures
import runs

import tfrl
from tfrl import figures
from tfrl.training.reports import trails

CASES = {
    "edl": "skills",
    "diayn": "skills --method diayn",
}
DRAWN = {"edl": "EDL", "diayn": "DIAYN"}
EPISODES = 5  # For each skill.


def main() -> None:
    options = runs.parse(__doc__, list(CASES), [0, 1, 2], "runs/skills")
    folders = runs.trained(options, CASES)
    report = runs.Report("skills", options)
    shown: dict[str, Any] = {}
    for case, own in folders.items():
        counts, ways = [], []
        for policy in (tfrl.load(folder / "policy.pkl") for folder in own):
            env = policy.env_info.make()
            best, drawn = (measures.skill_episodes(policy, env, EPISODES, d) for d in (True, False))
            ends = len(measures.visits(best, slice(-1, None)))
            counts.append([measures.cells_passed(best), measures.cells_passed(drawn), ends])
            if policy.centroids is not None:
                ways.append(measures.cells_on_ways(env, policy.centroids))
            shown.setdefault(case, (trails.walls_of(env), list(map(trails.trail, best))))
        found: dict[str, Sequence[float]] = {"ways": ways} if ways else {}
        found["passed"], found["passed_drawn"], found["ended"] = zip(*counts, strict=True)
        report.add(case, options.seeds, **found)
    if cases := [case for case in DRAWN if case in shown]:
        with figures.panels(options.runs / "skills.png", len(cases)) as panels:
            for axes, case in zip(panels, cases, strict=True):
                trails.draw_trails(axes, *shown[case])
                axes.set_title(DRAWN[case])
        print(f"Wrote {options.runs / 'skills.png'}")


if __name__ == "__main__":
    main()
