"""Time every planner on a GPU, or on the CPU where there is none, beside an eager PyTorch loop.

By default this times tfrl's public `get_actions` under TensorFlow. For a machine that has JAX
but no TensorFlow, write the compiled planners with --export, and time them there with --replay.
A replay times the program. It does not test TensorFlow's own placement.
"""

import argparse
import functools
import itertools
import json
import os
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import stablehlo
import turns
from workloads import PLANNERS, WORKLOADS, time_calls


def cases(options: argparse.Namespace) -> Iterator[tuple[str, Any, np.ndarray]]:
    """A name, a controller and observations for each workload, planner and batch size."""
    from controllers import controller

    for name, planner, envs in itertools.product(options.workloads, options.planners, options.envs):
        work = WORKLOADS[name]
        obs = np.random.default_rng(0).normal(size=(envs, work.obs_dim)).astype(np.float32)
        yield f"{name}-{planner}-{envs}", controller(work, planner), obs


def timed(plan: Callable[[], object], seconds: float) -> dict[str, float]:
    """The median after one call to warm up."""
    plan()
    return {"ms": statistics.median(time_calls(plan, seconds))}


def through_tensorflow(options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    from tfrl import device

    for name, policy, obs in cases(options):
        plan = functools.partial(policy.get_actions, obs)
        row = {"case": name, "device": device.describe(), "compile_s": time_calls(plan, 0)[0] / 1e3}
        yield row | timed(plan, options.seconds)


def through_jax(options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    if not (paths := sorted(options.replay.glob("*.mlir"))):
        raise SystemExit(f"{options.replay} holds no programs: write them with --export")
    for path in paths:
        start = time.perf_counter()
        plan, expected, device = stablehlo.load(path)
        row = {"case": path.stem, "device": device, "compile_s": time.perf_counter() - start}
        difference = float(np.abs(plan() - expected).max())
        yield row | timed(plan, options.seconds) | {"action_difference": difference}


def with_peer(rows: Iterator[Any], options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    if not options.peer_python.exists():
        print(f"No PyTorch column, because --peer-python {options.peer_python} does not exist")
        yield from rows
        return
    with turns.start_peer("peer_torch.py", options) as peer:
        for row in rows:
            turns.time_peer(peer, row["case"], 0)
            theirs = statistics.median(turns.time_peer(peer, row["case"], options.seconds))
            yield row | {"pytorch_ms": theirs, "times_faster": theirs / row["ms"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--export", type=Path, metavar="DIR", help="write StableHLO programs")
    mode.add_argument("--replay", type=Path, metavar="DIR", help="time them through JAX")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--envs", nargs="+", type=int, default=[1, 64], help="planned in one call")
    parser.add_argument("--planners", nargs="+", choices=PLANNERS, default=list(PLANNERS))
    parser.add_argument("--peer-python", type=Path, default=Path(".venv-peers/bin/python"))
    parser.add_argument("--seconds", type=float, default=3.0, help="of timing for each case")
    parser.add_argument("--out", type=Path, metavar="F", help="also write the rows as JSON")
    turns.Report.add_flag(parser)
    options = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # The peer shares the card.

    if options.export:
        for name, policy, obs in cases(options):
            stablehlo.export(policy, obs, options.export / f"{name}.mlir")
            print(f"Wrote {options.export / name}.mlir")
        return
    rows, report = [], turns.Report("gpu", options)
    timings = through_jax(options) if options.replay else through_tensorflow(options)
    for row in with_peer(timings, options):
        rows.append(row)
        case, labels = row["case"], ("workload", "planner", "environments")
        named = dict(zip(labels, case.split("-"), strict=True))
        measures = {name: value for name, value in row.items() if isinstance(value, float)}
        report.add(case, **named, **measures, machine=row["device"])
    print(f"\nMilliseconds on {rows[0]['device']}")
    if options.out:
        options.out.write_text(json.dumps(rows, indent=2))


if __name__ == "__main__":
    main()
