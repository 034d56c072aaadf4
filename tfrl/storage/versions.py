"""The versions that snapshots and run folders record."""

import contextlib
import functools
import importlib.metadata
import platform

from tfrl.version import __version__

_LIBRARIES = (
    "tensorflow",
    "keras",
    "tensorflow-probability",
    "gymnasium",
    "mujoco",
    "numpy",
    "cloudpickle",
)


@functools.cache
def versions() -> dict[str, str]:
    """Those of tfrl, Python and the installed libraries that results depend on."""
    found = {"tfrl": __version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[name] = importlib.metadata.version(name)
    return found
