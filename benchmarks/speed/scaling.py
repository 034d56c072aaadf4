"""Time a CEM plan with ten times the candidates, the horizon or the environments."""

import argparse
import dataclasses
import functools
import os
import statistics

import numpy as np
import turns
from workloads import WORKLOADS, time_calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3)
    turns.Report.add_flag(parser)
    options = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    from controllers import controller

    report = turns.Report("scaling", options)
    for name in options.workloads:
        work = WORKLOADS[name]
        wider = dataclasses.replace(work, candidates=10 * work.candidates)
        longer = dataclasses.replace(work, horizon=10 * work.horizon)
        plans = [
            functools.partial(controller(w).get_actions, np.ones((envs, w.obs_dim), np.float32))
            for w, envs in ((work, 1), (wider, 1), (longer, 1), (work, 10))
        ]
        for plan in plans:
            plan()
        # Means, because a median would spare short plans the interruptions that long ones all meet.
        rounds = [[np.mean(time_calls(plan, 1.0)) for plan in plans] for _ in range(options.rounds)]
        usual, *larger = map(statistics.median, zip(*rounds, strict=True))
        sizes = zip(("candidates", "horizon", "environments"), larger, strict=True)
        report.add(name, usual_ms=usual, **{size: ms / usual for size, ms in sizes})


if __name__ == "__main__":
    main()
