"""Refusing work that cannot fit in memory, before it is allocated.

Callers give a size that the work needs at the least. Swap space and a GPU's memory are not counted,
so users who rely on those set `TFRL_MEMORY_GB`.
"""

import contextlib
import contextvars
import functools
import itertools
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfrl.errors import InputError

FLOAT = 4  # Bytes.
_COPIES = 4  # Of a weight in training: itself, its gradient and Adam's two moments.
_GROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_MAPS, _MAPS_LIMIT = Path("/proc/self/maps"), Path("/proc/sys/vm/max_map_count")
_SPARE_MAPS = 1000  # One compiled program of a default network takes up to about 350.
_VARIABLE = "TFRL_MEMORY_GB"
_checking = contextvars.ContextVar("checking", default=True)


@functools.cache
def limit() -> float:
    """The bytes of this machine or container, or infinity where the system does not say."""
    if given := os.environ.get(_VARIABLE):
        try:
            return 1e9 * float(given)
        except ValueError:
            raise InputError(f"{_VARIABLE} must be a number or inf, got {given!r}") from None
    found = [math.inf]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        found.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for name in _GROUP_LIMITS:
        with contextlib.suppress(ValueError, OSError):
            found.append(int(Path(name).read_text()))
    return min(size for size in found if size > 0)


def require(what: str, size: float, settings: str) -> None:
    """Refuse `what` if its `size` in bytes is too large, and name the `settings` to lower."""
    if size > limit() and _checking.get():
        raise InputError(
            f"{what} would need at least {size / 1e9:,.1f} GB of memory, and there are "
            f"{limit() / 1e9:,.1f} GB: lower {settings}, or set {_VARIABLE} if there is more"
        )


@contextlib.contextmanager
def unchecked() -> Iterator[None]:
    """For opening what was saved, which may only have to act where it could not be trained."""
    token = _checking.set(False)
    try:
        yield
    finally:
        _checking.reset(token)


def require_network(widths: Sequence[int], copies: int = 1, settings: str = "hidden_sizes") -> None:
    """The same for training `copies` of dense layers that lead through `widths`."""
    weights = copies * sum(int(a) * int(b) for a, b in itertools.pairwise(widths))
    require(f"a network of {weights:,} weights", _COPIES * FLOAT * weights, settings)


def require_batch(rows: int, floats: int, settings: str = "batch_size") -> None:
    """The same for a batch in which each row takes `floats` numbers."""
    require(f"batches of {rows:,} rows", FLOAT * int(rows) * int(floats), settings)


def require_program() -> None:
    """Refuse to compile when Linux has few memory maps left to give: XLA would end the process."""
    try:
        used, allowed = _MAPS.read_bytes().count(b"\n"), int(_MAPS_LIMIT.read_text())
    except (ValueError, OSError):
        return
    if used + _SPARE_MAPS > allowed and _checking.get():
        raise InputError(
            "no room for another compiled program, as TensorFlow never frees them: start a new "
            f"process, or raise vm.max_map_count ({used:,} of {allowed:,} memory maps are in use)"
        )
