"""Timing tfrl and a peer in turns, so that a change in the machine's speed meets both."""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from workloads import time_calls

_PAUSE = 0.2  # Seconds for the other side's spinning threads to fall asleep.


def parse(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Add the shared flags, parse the command line, and keep TensorFlow quiet and on the CPU."""
    parser.add_argument("--peer-python", type=Path, default=Path(".venv-peers/bin/python"))
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=1.5, help="for each side in each round")
    options = parser.parse_args()
    if not options.peer_python.exists():
        parser.error(f"{options.peer_python} does not exist: run make benchmark")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    return options


def start_peer(script: str, options: argparse.Namespace) -> Any:
    """A process that answers each line `NAME SECONDS` with a JSON list of milliseconds."""
    command = [options.peer_python, Path(__file__).with_name(script)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def compare(
    name: str, call: Callable[[], Any], peer: Any, options: argparse.Namespace
) -> tuple[float, float, float]:
    """Our first call in seconds, then our and the peer's median milliseconds for each call."""

    def time_peer(seconds: float) -> list[float]:
        print(name, seconds, file=peer.stdin, flush=True)
        if not (reply := peer.stdout.readline()):
            raise SystemExit("the peer stopped: rebuild its environment with make benchmark")
        return json.loads(reply)

    first = time_calls(call, 0)[0]
    time_peer(0)
    ours, theirs = [], []
    for _ in range(options.rounds):
        time.sleep(_PAUSE)
        ours += time_calls(call, options.seconds)
        time.sleep(_PAUSE)
        theirs += time_peer(options.seconds)
    return first / 1e3, statistics.median(ours), statistics.median(theirs)
