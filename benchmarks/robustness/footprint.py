"""The memory of runs of ten times the usual steps, whose replay is full after a tenth of them."""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "learning"))
import runs

CASES = {
    "dqn": "dqn --steps 1000000 --buffer-size 100000",
    "sac": "sac --steps 200000 --buffer-size 20000",
    "ppo": "ppo --steps 1000000",
    "mpc": "mpc --steps 8000",
}
_SHARES = (0.2, 0.5, 0.9)  # Of the run's time. Each reading is the median of a tenth of it.


def resident(command: str, seed: int, folder: Path) -> list[float]:
    """Megabytes, five times a second."""
    words = ["-m", "tfrl", "train", *command.split(), f"--seed={seed}", f"--run-dir={folder}"]
    readings = []
    with subprocess.Popen([sys.executable, *words], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(IndexError):  # It has just ended.
                status = Path(f"/proc/{process.pid}/status").read_text()
                readings.append(int(status.split("VmRSS:")[1].split()[0]) / 1e3)
            time.sleep(0.2)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return readings


def level(readings: list[float], share: float) -> float:
    return statistics.median(readings[int(share * len(readings)) :][: len(readings) // 10])


def main() -> None:
    options = runs.parse(__doc__, list(CASES), [0], "runs/footprint")
    options.runs.mkdir(parents=True, exist_ok=True)
    report = runs.Report("footprint", options)
    for case in options.cases:
        readings = []
        for seed in options.seeds:
            with tempfile.TemporaryDirectory(dir=options.runs) as folder:
                readings.append(resident(CASES[case], seed, Path(folder)))
        found = {f"mb_at_{100 * s:.0f}": [level(each, s) for each in readings] for s in _SHARES}
        peaks = [max(each) for each in readings]
        report.add(case, options.seeds, command=CASES[case], **found, peak_mb=peaks)


if __name__ == "__main__":
    main()
