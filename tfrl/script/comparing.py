"""Many runs side by side, and one figure of them."""

import concurrent.futures
import signal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from tfrl import checks
from tfrl.errors import InputError
from tfrl.script.pool import CommandPool
from tfrl.script.ray_pool import RayCommandPool


def train_all(
    commands: Mapping[Path, Sequence[object]],
    root: Path,
    jobs: int | None = None,
    ray_address: str | None = None,
) -> None:
    """Run `tfrl train` with each of `commands`, given by run folder, one to a core.

    Args:
        root: the folder that holds the runs. On Ray, every node must see it.
    """
    checks.integers(1, jobs=1 if jobs is None else jobs)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # Stop the runs too.
    try:
        pool = CommandPool(jobs) if ray_address is None else RayCommandPool(ray_address, root, jobs)
        with pool:
            begun = {pool.submit(pool.tfrl, "train", *words): f for f, words in commands.items()}
            for count, job in enumerate(concurrent.futures.as_completed(begun), 1):
                job.result()
                print(f"{count} of {len(begun)} done: {begun[job]}", file=sys.stderr)
    finally:
        signal.signal(signal.SIGTERM, previous)


def draw_comparison(groups: Mapping[str, Sequence[Path]], title: str, root: Path) -> None:
    """Write `compare.png` and `compare.csv`. The runs of a group may differ only in their seeds."""
    from tfrl.training.reports import comparison, curves
    from tfrl.training.run.run_folder import RunFolder

    for agent, folders in groups.items():
        if len(kinds := curves.group(list(map(RunFolder, folders)))) > 1:
            raise InputError(
                f"the runs of {agent} have several settings ({'; '.join(kinds)}): use another "
                "--run-dir"
            )
    comparison.draw(groups, title, root / "compare.png", root / "compare.csv")
