"""What a run records of itself, and the checks before it is taken up again."""

import warnings
from collections.abc import Mapping
from typing import Any

from tfrl import device, snapshots
from tfrl.descriptions import describe, differences
from tfrl.errors import InputError
from tfrl.storage.versions import versions
from tfrl.training.run.run_folder import RunFolder


def describe_run(settings: Mapping[str, Any], steps: int, parts: Any) -> dict[str, Any]:
    """The contents of `config.json`."""
    facts = {"versions": versions(), "device": device.describe()}
    return {**settings, "steps": steps, "parts": describe(parts), **facts}


def saved_run(folder: RunFolder, settings: Mapping[str, Any], keys: set[str]) -> dict[str, Any]:
    """The folder's checkpoint, if it has these `keys` and was written under the same `settings`."""
    old = folder.read_config()
    require_same(folder, differences(old, settings))
    saved = snapshots.load(folder.checkpoint)
    if not isinstance(saved, dict) or not saved.keys() >= keys:
        raise InputError(
            f"{folder.checkpoint} was not written by a run of this kind: choose another folder"
        )
    if old.get("device", device.describe()) != device.describe():
        warnings.warn(
            f"this run was on {old['device']} and goes on with {device.describe()}, so it "
            "will not match an unbroken run bit for bit",
            stacklevel=2,
        )
    return saved


def require_same(folder: RunFolder, changed: list[str]) -> None:
    """Refuse to resume if any setting has `changed`."""
    if changed:
        raise InputError(
            f"{folder.path} holds a run with other settings: {'; '.join(changed[:6])}. "
            "Use the same settings to resume it, or choose another folder"
        )
