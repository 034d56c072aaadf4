"""Train the fast MuJoCo presets, and SAC for as many steps, and score each saved policy."""

import time
from pathlib import Path

import runs

from tfrl.script.presets import BY_NAME

# The environment and the episodes that a policy is scored on.
TASKS = {
    "reacher": ("Reacher-v5", 30),
    "pusher": ("Pusher-v5", 10),
    "cheetah": ("HalfCheetah-v5", 4),
    "hopper": ("Hopper-v5", 3),
}
CASES = [f"{task}-{script}" for task in TASKS for script in ("mpc", "sac")]


def result(pool: runs.Runs, case: str, seed: int, root: Path) -> tuple[float, float]:
    """The mean return, and the minutes of training. Both are kept beside the run."""
    task, script = case.split("-")
    env, episodes = TASKS[task]
    folder, kept = root / f"{case}-{seed}", root / f"{case}-{seed}.txt"
    if not kept.exists():
        if folder.exists():
            raise SystemExit(f"{folder} was interrupted, so its time is unknown: remove it")
        command = f"{script} --env {env} --steps {BY_NAME['fast'][env]['steps']} --eval-every 0"
        start = time.perf_counter()
        pool.train(command, seed, folder)
        minutes = (time.perf_counter() - start) / 60
        kept.write_text(f"{pool.evaluate(folder, seed, episodes)} {minutes}\n")
    mean_return, minutes = map(float, kept.read_text().split())
    return mean_return, minutes


def main() -> None:
    options = runs.parse(__doc__, CASES, [0, 1, 2], "runs/mujoco")
    report = runs.Report("mujoco_tasks", options)
    with runs.Runs() as pool:
        jobs = {
            case: [pool.submit(result, pool, case, seed, options.runs) for seed in options.seeds]
            for case in options.cases
        }
        for case, futures in jobs.items():
            task, script = case.split("-")
            env, _ = TASKS[task]
            returns, minutes = zip(*(future.result() for future in futures), strict=True)
            report.add(
                case,
                options.seeds,
                task=env,
                steps=BY_NAME["fast"][env]["steps"],
                agent=script.upper(),
                mean_return=returns,
                minutes=minutes,
            )


if __name__ == "__main__":
    main()
