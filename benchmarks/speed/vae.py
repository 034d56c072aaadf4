"""Time the VAE beside the same network in PyTorch, and measure memory as a picture folder grows.

`make benchmark` sets up the peer's environment and runs this.
"""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import turns
from PIL import Image
from workloads import VAE_BATCH, VAE_LATENTS

import tfrl


def speed(options: argparse.Namespace) -> None:
    """Both sides start from `uint8` NumPy pictures, and end with Python or NumPy values."""
    from tfrl import device

    vae = tfrl.VAE(VAE_LATENTS, seed=0)
    batch = np.random.default_rng(0).integers(256, size=(VAE_BATCH, 64, 64, 3), dtype=np.uint8)
    with turns.start_peer("peer_vae.py", options) as peer:
        size = sum(int(np.prod(weight.shape)) for weight in vae._network.learned)
        if (theirs := int(peer.stdout.readline())) != size:
            raise SystemExit(f"the networks differ: {size} weights here, {theirs} in the peer")
        print(f"{device.describe()}; {size:,} weights on each side")
        report = turns.Report("vae", options)
        first, a, b = turns.compare(
            ["train"], functools.partial(vae.train_step, batch), peer, options
        )
        rates = {"tfrl": 1e3 * VAE_BATCH / a, "torch": 1e3 * VAE_BATCH / b}
        report.add("train", task="Training, images/s", **rates, lead=b / a, first_call_s=first)
        first, a, b = turns.compare(
            ["encode"], functools.partial(vae.encode, batch[:1]), peer, options
        )
        times = {"tfrl": a, "torch": b}
        report.add("encode", task="One frame, ms", **times, lead=b / a, first_call_s=first)


def memory(count: int, report: turns.Report) -> None:
    """Run the script on `count` pictures and on ten times as many."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "pictures")).mkdir()
        for start, total in ((0, count), (count, 10 * count)):
            for index in range(start, total):
                picture = rng.integers(256, size=(8, 8, 3), dtype=np.uint8)
                Image.fromarray(picture).resize((64, 64)).save(folder / f"{index}.jpg")
            flags = [f"--images={folder}", "--steps=500", f"--run-dir={scratch}/run-{total}"]
            command = [sys.executable, "-m", "tfrl", "train", "vae", *flags]
            run = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(run.pid, 0)
            if status:
                raise SystemExit(f"{' '.join(command)} failed")
            report.add(str(total), peak_mb=usage.ru_maxrss * 1024 / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=int, default=5000, help="0 leaves out the memory runs")
    options = turns.parse(parser)
    if options.pictures:  # First: a child's peak starts from the size of its parent.
        memory(options.pictures, turns.Report("vae_memory", options))
        print()
    speed(options)


if __name__ == "__main__":
    main()
