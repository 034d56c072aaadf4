"""What a run shows on standard error."""

import sys

from tqdm import tqdm

from tfrl import device


def progress_bar(done: int, steps: int, shown: bool = True) -> tqdm:
    """Name the device, and start a bar that stays sparse in a log file."""
    if shown:
        resumed = f"; resuming at step {done}" if done else ""
        print(f"Device: {device.describe()}{resumed}", file=sys.stderr)
    return tqdm(
        total=max(steps, done),
        initial=done,
        unit="step",
        disable=not shown,
        mininterval=0.1 if sys.stderr.isatty() else 10,
    )
