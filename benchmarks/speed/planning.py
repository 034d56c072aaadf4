"""Time `MPCController.get_action` on the CPU, beside its peers and the matrix-multiply peak.

`make benchmark` sets up the peers' environment and runs this.
"""

import argparse
import contextlib
import functools

import numpy as np
import turns
from workloads import WORKLOADS, time_calls


def matmul_peak() -> float:
    """The best float32 rate of NumPy and XLA, in GFLOP/s."""
    import tensorflow as tf

    rates = []
    for size in (512, 1024, 2048):
        matrix = np.ones((size, size), np.float32)
        xla = tf.function(tf.matmul, jit_compile=True)
        for multiply, x in ((np.matmul, matrix), (xla, tf.constant(matrix))):
            fastest = min(time_calls(functools.partial(multiply, x, x), 1.0, at_least=3))
            rates.append(2 * size**3 / fastest / 1e6)
    return max(rates)


def ours(name: str, *choices: str) -> turns.Timer:
    from controllers import controller

    policy, obs = (
        controller(WORKLOADS[name], *choices),
        np.ones(WORKLOADS[name].obs_dim, np.float32),
    )
    return functools.partial(time_calls, functools.partial(policy.get_action, obs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    options = turns.parse(parser)
    from tfrl import device

    peak = matmul_peak()
    print(f"{device.describe()}; matrix-multiply peak {peak:.0f} GFLOP/s")
    with contextlib.ExitStack() as stack:
        peers = {
            name: stack.enter_context(turns.start_peer(f"peer_{name}.py", options))
            for name in ("mbrl", "torch", "jax")
        }

        def theirs(peer: str, name: str) -> turns.Timer:
            return functools.partial(turns.time_peer, peers[peer], name)

        report = turns.Report("cem", options)
        for name in options.workloads:
            rivals = [theirs("mbrl", name), theirs("torch", f"{name}-cem-1"), theirs("jax", name)]
            timers = [ours(name), *rivals, ours(name, "cem", "bfloat16")]
            first, own, mbrl, torch, jax, bfloat16 = turns.in_turns(timers, options)
            report.add(
                name,
                tfrl_ms=own,
                bfloat16_ms=bfloat16,
                mbrl_ms=mbrl,
                torch_ms=torch,
                jax_ms=jax,
                peak_gflops=peak,
                share_of_peak=1e3 * WORKLOADS[name].gflop / own / peak,
                first_call_s=first,
            )
        report = turns.Report("mppi", options)
        for name in options.workloads:
            timers = [ours(name, "mppi"), theirs("torch", f"{name}-pytorch_mppi-1")]
            _, own, other = turns.in_turns(timers, options)
            report.add(name, tfrl_ms=own, peer_ms=other)


if __name__ == "__main__":
    main()
