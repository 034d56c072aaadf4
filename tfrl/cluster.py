"""The connection to Ray."""

import atexit
import contextlib
import functools
import logging
import os
import re
import shutil
import signal
import site
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tfrl.errors import InputError, brief, missing_extra

_ON_LOOPBACK = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",  # Some heads report there that reports are off.
}
_joined: dict[str, str] = {}  # The addresses that `connect` was given, by their connection.


def connect(address: str) -> Any:
    """The `ray` module, connected to `address`, or to whichever cluster the user has joined.

    `local` starts a cluster that stays on loopback, and that ends with this process.
    """
    if address == "auto":  # Ray would read this too, and start a local cluster with its defaults.
        address = os.environ.get("RAY_ADDRESS") or address
    require_address(address)
    try:
        import ray
    except ImportError:
        raise missing_extra("ray_address", "ray") from None
    if ray.is_initialized():
        if (joined := _joined.get(_connection(ray), address)) != address:
            raise InputError(
                f"this process is on the Ray cluster {joined!r}: call ray.shutdown() before "
                f"joining {address!r}"
            )
        return ray
    options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        with _own_sigterm():
            if address == "local":
                with confined():
                    ray.init("local", **quiet_node(), **options)
            else:
                ray.init(address, **options)
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(
            f"cannot join Ray at {address!r} ({brief(error)}): give the HOST:PORT that "
            "`ray start --head` prints, or local"
        ) from None
    _joined[_connection(ray)] = address
    return ray


def _connection(ray: Any) -> str:
    return ray.get_runtime_context().get_worker_id() + ray.get_runtime_context().get_node_id()


def require_address(address: Any) -> None:
    """Refuse what Ray would take for a wish to start a cluster with its own defaults."""
    if not isinstance(address, str) or not re.fullmatch(r"local|auto|[^/\s]+:\d+", address):
        raise InputError(f"ray_address must be local, auto or HOST:PORT, got {address!r}")


def quiet_node() -> dict[str, Any]:
    """Options for each local node. Left to count TPUs, it asks the cloud's metadata service."""
    return {"include_dashboard": False, "resources": {"TPU": 0}}


@contextlib.contextmanager
def confined() -> Iterator[None]:
    """Nodes that start within this block, with `quiet_node`, contact nothing beyond loopback.

    Even with usage reports off, a head asks cloud metadata services where it runs, unless its home
    folder holds a cluster's configuration. So it gets a home that does.
    """
    from ray._private import ray_constants

    home = _private_home()
    ray_constants.ENABLE_RAY_CLUSTER = False  # It read its variable on import.
    homes = {"HOME": home, "USERPROFILE": home, "PYTHONUSERBASE": site.getuserbase()}
    with _environment(_ON_LOOPBACK | homes | {"TFRL_USERS_HOME": str(Path.home())}):
        yield


def surroundings() -> dict[str, Any]:
    """What `settle` takes."""
    return {"folder": str(Path.cwd()), "path": [str(Path(entry).absolute()) for entry in sys.path]}


def settle(folder: str, path: list[str]) -> None:
    """In a worker: find files and modules as its driver does, as far as this node has them."""
    if home := os.environ.get("TFRL_USERS_HOME"):
        os.environ.update(HOME=home, USERPROFILE=home)
    with contextlib.suppress(OSError):
        os.chdir(folder)
    sys.path += [entry for entry in path if entry not in sys.path]


@functools.cache
def _private_home() -> str:
    """One for this process, because Ray keeps its token there and reads that only once."""
    home = tempfile.mkdtemp(prefix="tfrl-ray-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
    return home


@contextlib.contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


@contextlib.contextmanager
def _own_sigterm() -> Iterator[None]:
    """Ray installs a handler that exits at once, in place of the one that saves a run."""
    before = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if callable(before) and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, before)
