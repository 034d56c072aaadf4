"""Timing tfrl and a peer in turns, so that a change in the machine's speed meets both."""

import argparse
import functools
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from workloads import time_calls

sys.path.append(str(Path(__file__).parents[1]))
from report import Report as Report

PEERS = Path(__file__).parents[1] / "peers"
_PAUSE = 0.2  # Seconds for the other side's spinning threads to fall asleep.
Timer = Callable[[float], list[float]]  # From seconds to spend, to the milliseconds of each call.


def parse(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Add the shared flags, parse the command line, and keep TensorFlow quiet and on the CPU."""
    parser.add_argument("--peer-python", type=Path, default=Path(".venv-peers/bin/python"))
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=1.5, help="for each side in each round")
    Report.add_flag(parser)
    options = parser.parse_args()
    if not options.peer_python.exists():
        parser.error(f"{options.peer_python} does not exist: run make benchmark")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    return options


def start_peer(script: str, options: argparse.Namespace) -> Any:
    """A process that answers each line `NAME SECONDS` with a JSON list of milliseconds."""
    command = [options.peer_python, PEERS / script]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def time_peer(peer: Any, name: str, seconds: float) -> list[float]:
    """The milliseconds of each of its calls."""
    print(name, seconds, file=peer.stdin, flush=True)
    if not (reply := peer.stdout.readline()):
        raise SystemExit("the peer stopped: rebuild its environment with make benchmark")
    return json.loads(reply)


def in_turns(timers: Sequence[Timer], options: argparse.Namespace) -> tuple[float, ...]:
    """The first call of the first timer in seconds, then the median milliseconds of each."""
    first, *_ = (timer(0)[0] for timer in timers)
    times: list[list[float]] = [[] for _ in timers]
    for _ in range(options.rounds):
        for timer, own in zip(timers, times, strict=True):
            time.sleep(_PAUSE)
            own += timer(options.seconds)
    return first / 1e3, *map(statistics.median, times)


def compare(
    names: Sequence[str], call: Callable[[], Any], peer: Any, options: argparse.Namespace
) -> tuple[float, ...]:
    """`in_turns` for our `call`, and for each of the peer's `names`."""
    theirs = [functools.partial(time_peer, peer, name) for name in names]
    return in_turns([functools.partial(time_calls, call), *theirs], options)
