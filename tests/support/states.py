"""Saved states in a form that can be compared."""

from tfrl.storage.chunks import Chunk


def plain(state):
    if isinstance(state, dict):
        return {name: plain(value) for name, value in state.items()}
    if isinstance(state, list | tuple):
        return list(map(plain, state))
    return state.array if isinstance(state, Chunk) else state
