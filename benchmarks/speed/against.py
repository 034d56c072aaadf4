"""Time the planning and agent workloads in turns with another checkout of tfrl.

    git worktree add ../before COMMIT
    python benchmarks/speed/against.py ../before

Both sides run in processes of their own, on this checkout's workloads and dependencies.
"""

import argparse
import contextlib
import functools
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import agent_workloads
import turns
import workloads

NAMES = [*workloads.WORKLOADS, *agent_workloads.WORKLOADS]
_SERVE = "import against, workloads; workloads.serve(against.prepared)"


def prepared(name: str) -> Callable[[], object]:
    """The call to time, with whichever tfrl this process has."""
    import agents
    import controllers
    import numpy as np

    if name in agent_workloads.WORKLOADS:
        return agents.training(name)
    work = workloads.WORKLOADS[name]
    obs = np.ones(work.obs_dim, np.float32)
    return functools.partial(controllers.controller(work).get_action, obs)


def side(checkout: Path) -> "subprocess.Popen[str]":
    """A process that imports tfrl from `checkout`."""
    path = os.pathsep.join(map(str, (checkout.resolve(), Path(__file__).resolve().parent)))
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _SERVE],
        env=os.environ | {"PYTHONPATH": path, "TF_CPP_MIN_LOG_LEVEL": "3"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--workloads", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=1.0, help="for each side in each round")
    options = parser.parse_args()
    if not (options.checkout / "tfrl" / "__init__.py").exists():
        parser.error(f"{options.checkout} is not a checkout of tfrl")
    with contextlib.ExitStack() as stack:
        sides = [
            stack.enter_context(side(x)) for x in (Path(__file__).parents[2], options.checkout)
        ]
        for name in options.workloads:
            timers = [functools.partial(turns.time_peer, each, name) for each in sides]
            _, ours, theirs = turns.in_turns(timers, options)
            print(
                f"{name}: {ours:.2f} ms against {theirs:.2f}, or {ours / theirs:.3f} times as long"
            )


if __name__ == "__main__":
    main()
