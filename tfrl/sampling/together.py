"""Steps that all copies took as one array, and the path of one copy through them."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrl import trees
from tfrl.types import Episode


class Together(dict[str, Any]):
    """One step of all copies. It stands for a copy's own row until that is needed."""

    @functools.cached_property
    def packed(self) -> tuple[np.dtype | None, bytes]:
        """A record for each copy, unless a policy's diagnostics are more than plain arrays."""
        arrays: list[np.ndarray] = []
        try:
            dtype = _record_type(_fields(self, arrays))
            rows = [np.ascontiguousarray(x).reshape(len(x), -1).view(np.uint8) for x in arrays]
            return dtype, np.concatenate(rows, axis=1).tobytes()
        except (TypeError, ValueError, AttributeError):
            return None, b""


def rows_of(steps: Sequence[dict[str, Any]], index: int) -> list[dict[str, Any]]:
    """The steps of one copy, each as a row of its own."""
    return [trees.row(step, index) if isinstance(step, Together) else step for step in steps]


def path_of(steps: Sequence[Any], index: int) -> Episode:
    """The same, stacked. Joining records spares stacking each column apart."""
    packed = [step.packed if isinstance(step, Together) else (None, b"") for step in steps]
    dtype = packed[0][0]
    if dtype is None or any(other is not dtype for other, _ in packed):
        return trees.stack(rows_of(steps, index))
    own = slice(index * dtype.itemsize, (index + 1) * dtype.itemsize)
    return _unpacked(np.frombuffer(b"".join([data[own] for _, data in packed]), dtype))


def _fields(tree: dict[str, Any], arrays: list[np.ndarray]) -> Any:
    """Names, types and shapes. The leaves are appended to `arrays`."""
    fields: list[Any] = []
    for key, value in tree.items():
        if isinstance(value, dict):
            fields.append((key, _fields(value, arrays)))
        else:
            fields.append((key, value.dtype, value.shape[1:]))
            arrays.append(value)
    return tuple(fields)


@functools.lru_cache(64)
def _record_type(fields: Any) -> np.dtype:
    dtype = np.dtype([(f[0], _record_type(f[1])) if len(f) == 2 else f for f in fields])
    if dtype.names != tuple(field[0] for field in fields):
        raise ValueError("a key is no name")
    return dtype


def _unpacked(records: np.ndarray) -> Any:
    if (names := records.dtype.names) is None:
        return records.copy()
    return {name: _unpacked(records[name]) for name in names}
