"""Time `MPCController.get_action` on the CPU, beside mbrl-lib and the matrix-multiply peak.

The two take turns, so that a change in the machine's speed meets both. `make benchmark` sets up
the peer's environment and runs this.
"""

import argparse
import functools
import json
import os
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np
from workloads import WORKLOADS, time_calls

_PAUSE = 0.2  # Seconds for the other side's spinning threads to fall asleep.


def matmul_peak() -> float:
    """The best float32 rate of NumPy and XLA, in GFLOP/s."""
    import tensorflow as tf

    rates = []
    for size in (1024, 2048):
        matrix = np.ones((size, size), np.float32)
        xla = tf.function(tf.matmul, jit_compile=True)
        for multiply, x in ((np.matmul, matrix), (xla, tf.constant(matrix))):
            fastest = min(time_calls(functools.partial(multiply, x, x), 1.0, at_least=3))
            rates.append(2 * size**3 / fastest / 1e6)
    return max(rates)


def compare(name: str, peer: Any, rounds: int, seconds: float) -> tuple[float, float, float]:
    """Our first call in seconds, then our and the peer's median milliseconds per plan."""
    from controllers import controller

    def time_peer(seconds: float) -> list[float]:
        print(name, seconds, file=peer.stdin, flush=True)
        if not (reply := peer.stdout.readline()):
            raise SystemExit("the peer stopped: rebuild its environment with make benchmark")
        return json.loads(reply)

    work = WORKLOADS[name]
    plan = functools.partial(controller(work).get_action, np.ones(work.obs_dim, np.float32))
    first = time_calls(plan, 0)[0]
    time_peer(0)
    ours, theirs = [], []
    for _ in range(rounds):
        time.sleep(_PAUSE)
        ours += time_calls(plan, seconds)
        time.sleep(_PAUSE)
        theirs += time_peer(seconds)
    return first / 1e3, statistics.median(ours), statistics.median(theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", type=Path, default=Path(".venv-peers/bin/python"))
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=1.5, help="for each side in each round")
    options = parser.parse_args()
    if not options.peer_python.exists():
        parser.error(f"{options.peer_python} does not exist: run make benchmark")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    from tfrl import device

    peak = matmul_peak()
    print(f"{device.describe()}; matrix-multiply peak {peak:.0f} GFLOP/s\n")
    print("| Workload | tfrl, ms | mbrl-lib, ms | Times faster | Share of peak | First call, s |")
    print("| --- | --- | --- | --- | --- | --- |")
    command = [options.peer_python, Path(__file__).with_name("peer_mbrl.py")]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:
        for name in options.workloads:
            first, ours, theirs = compare(name, peer, options.rounds, options.seconds)
            share = 1e3 * WORKLOADS[name].gflop / ours / peak
            print(
                f"| {name} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.2f} | {share:.0%} "
                f"| {first:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
