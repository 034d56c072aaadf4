"""Snapshot files: a pickle of the single call `tfrl.snapshots.restore(header, payload)`.

That address is part of the file format, so this module and that function never move.
"""

import hashlib
import io
import json
import os
import pickle
import pickletools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfrl.errors import InputError, brief
from tfrl.storage import atomic, chunks, codec
from tfrl.storage.versions import versions

FORMAT_VERSION = 1
_USE_A_COPY = "copy it again from its source, or use an earlier copy"


def save(obj: Any, path: str | os.PathLike[str]) -> None:
    """Write a model, policy, sampler or environment, or a container of them.

    The file appears whole or not at all: if saving fails, an earlier file stays as it was.
    """
    atomic.write(path, dumps(obj))


def dumps(obj: Any) -> bytes:
    """The contents of the file that `save` writes."""
    file = io.BytesIO()
    pickler = codec.Pickler(file)
    try:
        pickler.dump(obj)
    except InputError:
        raise
    except (pickle.PicklingError, TypeError, AttributeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"cannot save this {type(obj).__name__} ({brief(error)}): remove the part that cannot "
            "be pickled. An environment with such a part can be saved inside a Sampler"
        ) from error
    payload = file.getvalue()
    header = {
        "format_version": FORMAT_VERSION,
        "versions": versions(),
        "contents": {
            "type": type(obj).__name__,
            "classes": sorted(pickler.classes),
            "user_code": sorted(pickler.user_code),
        },
        "sha256": hashlib.sha256(payload).hexdigest(),
    }
    return pickle.dumps(_Envelope(json.dumps(header), payload), protocol=5)


def load(path: str | os.PathLike[str], *, code: Mapping[str, Any] | None = None) -> Any:
    """Read a snapshot. Like any pickle it can run code, so load only files that you trust.

    Args:
        path: a file written by `save`.
        code: your own functions and classes by name, to use in place of the saved ones.
    """
    header, payload = _read(path)
    try:
        with chunks.reading(path):
            return restore(header, payload, code)
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from error


def read_header(path: str | os.PathLike[str]) -> dict[str, Any]:
    """What a snapshot holds and what wrote it. Nothing is unpickled."""
    header, payload = _read(path)
    try:
        return _verified(header, payload)
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from None


def restore(header: str, payload: bytes, code: Mapping[str, Any] | None = None) -> Any:
    """The loader that every snapshot calls."""
    if (version := _verified(header, payload)["format_version"]) > FORMAT_VERSION:
        raise InputError(
            f"it has format version {version}, and this tfrl reads up to {FORMAT_VERSION}: "
            "upgrade tfrl"
        )
    return codec.loads(payload, code)


class _Envelope:
    def __init__(self, header: str, payload: bytes) -> None:
        self._arguments = (header, payload)

    def __reduce__(self) -> Any:
        return restore, self._arguments


def _verified(header: str, payload: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(header)
        intact = fields["sha256"] == hashlib.sha256(payload).hexdigest()
        intact &= isinstance(fields["format_version"], int)
        intact &= fields.keys() >= {"versions", "contents"}
    except (ValueError, KeyError, TypeError):
        intact = False
    if not intact:
        raise InputError(f"the snapshot is damaged (its checksum does not match): {_USE_A_COPY}")
    return fields


def _read(path: str | os.PathLike[str]) -> tuple[str, bytes]:
    """The arguments of the call, taken from the pickle's opcodes without running them."""
    if not Path(path).is_file():
        problem = "is a folder" if Path(path).is_dir() else "does not exist"
        raise InputError(f"{path} {problem}: give the path of a snapshot, such as RUN/policy.pkl")
    data = Path(path).read_bytes()
    foreign = InputError(f"{path} is not a tfrl snapshot: write one with tfrl.save")
    if len(data) >= 32 and b"tfrl.snapshots" not in data[:32]:
        raise foreign
    try:
        values = [arg for _, arg, _ in pickletools.genops(data) if isinstance(arg, str | bytes)]
    except ValueError:
        if not b"\x80\x05".startswith(data[:2]):
            raise foreign from None
        raise InputError(
            f"{path} is cut off or damaged (it has {len(data)} bytes): {_USE_A_COPY}"
        ) from None
    match values:
        case ["tfrl.snapshots", "restore", str(header), bytes(payload)]:
            return header, payload
    raise foreign
