"""Observations, infos and policy states: arrays, possibly nested in dicts and tuples."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfrl.types import PolicyState

_PLAIN = (np.ndarray, np.generic, float, int, str)
_FIXED = {bool, int, float, str, np.bool_, np.int32, np.int64, np.float32, np.float64}


def stack(items: Sequence[Any]) -> Any:
    """Stack along a new first axis.

    Where items disagree, as infos do that gain a key on the last step, the result is an object
    array with `None` in the gaps.
    """
    if len(items) == 0 or not isinstance(items[0], _PLAIN):  # Quicker than the tests within.
        if all(isinstance(item, Mapping) for item in items):
            keys = dict.fromkeys(key for item in items for key in item)
            return {key: stack([item.get(key) for item in items]) for key in keys}
        if all(isinstance(item, tuple) and len(item) == len(items[0]) for item in items):
            return tuple(stack(column) for column in zip(*items, strict=True))
    try:
        return np.array(items)
    except ValueError:
        return np.fromiter(items, dtype=object, count=len(items))


def joined(items: Sequence[Any]) -> Any:
    """Concatenate dicts and tuples of arrays along their first axis."""
    if isinstance(items[0], dict):
        return {key: joined([item[key] for item in items]) for key in items[0]}
    if isinstance(items[0], tuple):
        return tuple(map(joined, zip(*items, strict=True)))
    return np.concatenate(items)


def row(tree: Any, index: Any) -> Any:
    """One entry along the first axis, or the entries at an array of indices."""
    if isinstance(tree, np.ndarray):
        return tree[index]
    if type(tree) is dict or isinstance(tree, Mapping):
        return {key: row(value, index) for key, value in tree.items()}
    if isinstance(tree, tuple):
        return tuple(row(value, index) for value in tree)
    return tree[index]


def copied(tree: Any) -> Any:
    """As `copy.deepcopy`, with short cuts for what environments return at each step."""
    if type(tree) is np.ndarray and not tree.dtype.hasobject:
        return tree.copy()
    if type(tree) is dict:
        return {key: copied(value) for key, value in tree.items()}
    return tree if tree is None or type(tree) in _FIXED else copy.deepcopy(tree)


def replace_rows(state: PolicyState, fresh: PolicyState, flags: np.ndarray) -> PolicyState:
    """`state`, with the flagged rows taken from `fresh`."""
    return {
        name: np.where(flags.reshape(-1, *[1] * (np.ndim(value) - 1)), fresh[name], value)
        for name, value in state.items()
    }


def length(tree: Any) -> int:
    """The size of the first axis."""
    if isinstance(tree, Mapping):
        return length(next(iter(tree.values())))
    if isinstance(tree, tuple) and isinstance(tree[0], np.ndarray):
        return len(tree[0])
    return len(tree)
