"""The `tfrl` command. Each subcommand imports what it needs, so that `--help` answers at once."""

import argparse
import contextlib
import importlib
import json
import pkgutil
import sys
from collections.abc import Sequence
from pathlib import Path

import tfrl
from tfrl.script.commands import command, run

_EXPERIMENTS = "tfrl.experiments"


def main(args: Sequence[str] | None = None) -> None:
    """Run the subcommand that `args`, or else the command line, names."""
    options = _parser().parse_args(args)
    with command():
        options.run(options)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tfrl", description="Train, score and inspect agents.")
    parser.add_argument("--version", action="version", version=tfrl.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    train = commands.add_parser("train", help="run an experiment script")
    folder = importlib.import_module(_EXPERIMENTS).__path__
    train.add_argument("name", choices=[module.name for module in pkgutil.iter_modules(folder)])
    train.add_argument("flags", nargs=argparse.REMAINDER, help="see tfrl train NAME --help")
    train.set_defaults(run=_train)

    evaluate = commands.add_parser("evaluate", help="score a saved policy")
    evaluate.add_argument("path", help="a run folder or a snapshot")
    evaluate.add_argument("--episodes", type=int, default=10, metavar="N", help="default: 10")
    evaluate.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    evaluate.add_argument("--env", metavar="ID", help="default: the policy's own")
    evaluate.add_argument("--video", metavar="F", help="film the first episode: .gif or .mp4")
    evaluate.add_argument("--sample", action="store_true", help="draw actions, if it can")
    evaluate.add_argument("--json", action="store_true", help="print JSON")
    evaluate.set_defaults(run=_evaluate)

    plot = commands.add_parser("plot", help="draw learning curves, with seeds grouped")
    plot.add_argument("dirs", nargs="+", metavar="DIR", help="run folders")
    plot.add_argument("--out", default="curves.png", metavar="F", help="default: curves.png")
    plot.set_defaults(run=_plot)

    info = commands.add_parser("info", help="describe a snapshot without unpickling it")
    info.add_argument("path", help="a run folder or a snapshot")
    info.set_defaults(run=_info)

    export = commands.add_parser(
        "export", help="write a policy, a critic or an encoder that opens without tfrl"
    )
    export.add_argument("path", type=Path, help="a run folder, a snapshot or encoder.keras")
    export.add_argument("--format", required=True, choices=("keras", "savedmodel", "onnx"))
    export.add_argument("--out", required=True, type=Path, metavar="F")
    export.add_argument("--network", metavar="NAME", help="one of agent.networks: critic, q, ...")
    export.set_defaults(run=_export)
    return parser


def _train(options: argparse.Namespace) -> None:
    script = importlib.import_module(f"{_EXPERIMENTS}.{options.name}")
    run(script.Settings, script.main, options.flags, f"tfrl train {options.name}")


def _evaluate(options: argparse.Namespace) -> None:
    import numpy as np

    from tfrl import checks
    from tfrl.envs import rendering
    from tfrl.training.run import run_folder
    from tfrl.training.run.contents import policy_in

    checks.integers(1, episodes=options.episodes)
    rendering.prefer_offscreen()
    folder = run_folder.RunFolder(options.path)
    config = folder.read_config() if folder.path.is_dir() else {}
    with contextlib.redirect_stdout(sys.stderr):  # Some environments print.
        result = tfrl.evaluate(
            policy_in(tfrl.load(run_folder.snapshot_at(options.path))),
            options.env,
            options.episodes,
            seed=options.seed,
            max_path_length=None if options.env else config.get("max_path_length"),
            video=options.video,
            deterministic=not options.sample,
        )
    if options.json:
        known = {name: value for name, value in vars(result).items() if value is not None}
        print(json.dumps({"mean_return": result.mean_return, **known}))
        return
    print(f"Mean return: {result.mean_return:.1f}")
    print(f"Standard deviation: {np.std(result.returns):.1f} over {options.episodes} episodes")
    if result.success_rate is not None:
        print(f"Success: {result.success_rate:.0%}")
    if result.side_effects is not None:
        print(f"Side effects: {result.side_effects:.2f}")
    if options.video:
        print(f"Wrote {options.video}")


def _plot(options: argparse.Namespace) -> None:
    from tfrl.training.reports import curves

    curves.plot(options.dirs, Path(options.out))
    print(f"Wrote {options.out}")


def _export(options: argparse.Namespace) -> None:
    from tfrl.cli.export import export

    export(options.path, options.format, options.out, options.network)
    print(f"Wrote {options.out}")


def _info(options: argparse.Namespace) -> None:
    from tfrl import snapshots
    from tfrl.training.run import run_folder

    print(json.dumps(snapshots.read_header(run_folder.snapshot_at(options.path)), indent=2))
