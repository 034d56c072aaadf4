"""How often a run saves itself."""

import contextlib
import time
from collections.abc import Iterator

_MIN_SECONDS = 5.0  # Between checkpoints.
_WORK_PER_SAVE = 20  # Slower saves are spaced out, to take at most a twentieth of the time.


class Pace:
    """A clock that each save winds up again."""

    def __init__(self) -> None:
        self._due = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    @contextlib.contextmanager
    def saving(self) -> Iterator[None]:
        start = time.monotonic()
        yield
        now = time.monotonic()
        self._due = now + max(_MIN_SECONDS, _WORK_PER_SAVE * (now - start))
