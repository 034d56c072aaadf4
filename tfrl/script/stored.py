"""The one rule for resuming: a flag that is left out takes the value that the run recorded."""

import dataclasses
import json
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from tfrl.training.run.run_folder import RunFolder

Settings = TypeVar("Settings")


def stored_flags(path: Path | None) -> dict[str, Any]:
    """What the run in that folder recorded of its flags. Nothing, if there is no run to resume."""
    if path is None or not (folder := RunFolder(path)).checkpoint.exists():
        return {}
    config = folder.read_config() or _of_checkpoint(folder)
    # A run that recorded no such flag reads raw observations, and so must further seeds of it.
    return config and {"standardize": False} | config | config.get("options", {})


def with_values(settings: Settings, values: Mapping[str, Any]) -> Settings:
    """A dataclass, with those of its fields replaced that `values` has in JSON's types."""
    held: Any = settings
    found = {
        field.name: _as_flag(values[field.name], field, getattr(settings, field.name))
        for field in dataclasses.fields(held)
        if field.name in values
    }
    return dataclasses.replace(held, **found)


def _as_flag(value: Any, field: "dataclasses.Field[Any]", default: object) -> object:
    kinds = typing.get_args(field.type) or (field.type,)
    if isinstance(value, dict):
        return (
            with_values(default, value) if dataclasses.is_dataclass(default) else json.dumps(value)
        )
    if isinstance(value, list):
        return tuple(value)
    for kind in (Path, float):  # Infinity is recorded as text.
        if kind in kinds and isinstance(value, str):
            return kind(value)
    return value


def _of_checkpoint(folder: RunFolder) -> dict[str, Any]:
    """Where `config.json` is lost, the numbers among the agent's own settings."""
    from tfrl import snapshots
    from tfrl.descriptions import describe

    saved = snapshots.load(folder.checkpoint)
    agent = describe(saved.get("agent")) if isinstance(saved, dict) else None
    settings = agent.get("settings", {}) if isinstance(agent, dict) else {}
    return {name: value for name, value in settings.items() if isinstance(value, int | float)}
