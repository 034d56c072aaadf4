"""Time `MPCController.get_action` on the CPU, beside mbrl-lib and the matrix-multiply peak.

`make benchmark` sets up the peer's environment and runs this.
"""

import argparse
import functools

import numpy as np
import turns
from workloads import WORKLOADS, time_calls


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    options = turns.parse(parser)
    from controllers import controller

    from tfrl import device

    peak = matmul_peak()
    print(f"{device.describe()}; matrix-multiply peak {peak:.0f} GFLOP/s\n")
    print("| Workload | tfrl, ms | mbrl-lib, ms | Times faster | Share of peak | First call, s |")
    print("| --- | --- | --- | --- | --- | --- |")
    with turns.start_peer("peer_mbrl.py", options) as peer:
        for name in options.workloads:
            work = WORKLOADS[name]
            plan = functools.partial(controller(work).get_action, np.ones(work.obs_dim, np.float32))
            first, ours, theirs = turns.compare([name], plan, peer, options)
            share = 1e3 * work.gflop / ours / peak
            print(
                f"| {name} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.2f} | {share:.0%} "
                f"| {first:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
