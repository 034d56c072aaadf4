"""Install tfrl without extras in clean environments, and use it outside the checkout.

Each interpreter gets it once from a wheel and once from the git URL of the last commit.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "speed"))
from workloads import time_calls

_ROOT = Path(__file__).resolve().parents[2]
_CLEAN = {k: v for k, v in os.environ.items() if not k.startswith(("TF_", "PYTHON"))}


def run(folder: Path, *words: object, status: int = 0) -> subprocess.CompletedProcess[str]:
    command = list(map(str, words))
    done = subprocess.run(command, cwd=folder, env=_CLEAN, capture_output=True, text=True)
    if done.returncode != status:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done


def cells(folder: Path, python: str, source: str) -> str:
    """The Python version, the main job's return, and the slowest `--help`."""
    run(folder, python, "-m", "venv", "env")
    own, tfrl = (folder / "env" / "bin" / name for name in ("python", "tfrl"))
    if source == "wheel":
        run(folder, own, "-m", "pip", "wheel", "--no-deps", f"git+{_ROOT.as_uri()}")
    target = next(folder.glob("*.whl"), f"git+{_ROOT.as_uri()}")
    run(folder, own, "-m", "pip", "install", target)

    trained = run(folder, tfrl, "train", "mpc", "--run-dir", "run")
    scored = run(folder, tfrl, "evaluate", "run", "--json")
    if re.search(r"(?im)warning|^[IWE]\d{4} ", noise := trained.stderr + scored.stderr):
        raise SystemExit(f"the commands printed noise:\n{noise}")
    for extra, words in {
        "video": "evaluate run --video run.gif",
        "mujoco": "train mpc --env Reacher-v5",
        "babyai": "train babyai",
        "ray": "train ppo --ray-address local",
        "wandb": "train ppo --wandb project",
    }.items():
        if f"[{extra}]" not in (error := run(folder, tfrl, *words.split(), status=2).stderr):
            raise SystemExit(f"tfrl {words} does not name the extra {extra}:\n{error}")

    def seconds(*words: str) -> float:
        return (
            statistics.median(time_calls(lambda: run(folder, tfrl, *words, "--help"), 0, 3)) / 1e3
        )

    scripts = (path.stem for path in (_ROOT / "experiments").glob("[!_]*.py"))
    slowest = max(seconds(), *(seconds("train", name) for name in scripts))
    version = run(folder, own, "--version").stdout.split()[1]
    return f"{version} | {source} | {json.loads(scored.stdout)['mean_return']:.0f} | {slowest:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="*", default=[sys.executable], help="interpreters")
    print("| Python | From | Pendulum's return | Slowest `--help`, s |\n" + "| --- " * 4 + "|")
    for python in parser.parse_args().pythons:
        for source in ("wheel", "git"):
            with tempfile.TemporaryDirectory() as folder:
                print(f"| {cells(Path(folder), python, source)} |", flush=True)


if __name__ == "__main__":
    main()
