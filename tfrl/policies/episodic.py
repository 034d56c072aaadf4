"""The policy of episodic control: an embedding, and a dictionary of values for each action."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np

from tfrl.envs.info import EnvInfo
from tfrl.errors import InputError
from tfrl.models.episodic import Dictionary
from tfrl.policies.network import NetworkPolicy
from tfrl.storage import chunks
from tfrl.types import PolicyState


class EpisodicPolicy(NetworkPolicy):
    """Its network gives keys. Acting leaves the dictionaries as they are."""

    def __init__(
        self,
        env: EnvInfo,
        hidden_sizes: Sequence[int],
        activation: str,
        nec_embedding: int,
        nec_neighbours: int,
        dnd_size: int,
        nec_prior: float = 0.0,
        *,
        backbone: keras.Model | None = None,
        cameras: int = 1,
        seed: int | None = None,
    ) -> None:
        self.quick_init(locals())
        self._key_size = nec_embedding
        super().__init__(
            env, "greedy", hidden_sizes, activation, backbone=backbone, cameras=cameras, seed=seed
        )
        self.dictionaries = [
            Dictionary(dnd_size, nec_embedding, nec_neighbours, nec_prior)
            for _ in range(self.unit_actions.size)
        ]

    @property
    def networks(self) -> dict[str, keras.Model]:
        """Only the `embedding`, because its values are in dictionaries."""
        return {"embedding": self._output_view("embedding", 0)}

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"dictionaries": [d.get_state() for d in self.dictionaries]}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        for dictionary, saved in zip(self.dictionaries, state["dictionaries"], strict=True):
            dictionary.set_state(saved)

    def move_keys(self, keys: Mapping[bytes, np.ndarray]) -> None:
        """Give new keys to the entries of these names. Values, and the order of use, stay."""
        for dictionary in self.dictionaries:
            state = dictionary.get_state()
            rows = chunks.join(state["keys"]).copy()
            for slot, name in enumerate(state["names"]):
                if name in keys:
                    rows[slot] = *keys[name], np.square(keys[name]).sum()
            dictionary.set_state(state | {"keys": chunks.split(rows)})

    def _output_size(self) -> int:
        return self._key_size

    def keys(self, leaves: list[np.ndarray]) -> np.ndarray:
        """The `[N, nec_embedding]` embeddings."""
        count = len(leaves[0])
        if not self.acts_in_numpy and count & (count - 1):
            # Each number of rows is compiled anew, and an episode's end may bring any number.
            rows = np.arange(2 ** count.bit_length()) % count
            leaves = [leaf[rows] for leaf in leaves]
        return super().outputs(leaves, {})[0][:count]

    def values(self, leaves: list[np.ndarray], touch: bool = False) -> np.ndarray:
        """`[N, actions]`. With `touch`, the neighbours count as used."""
        keys = self.keys(leaves)
        return np.stack([each.read(keys, touch) for each in self.dictionaries], axis=1)

    def outputs(
        self, leaves: list[np.ndarray], state: PolicyState
    ) -> tuple[np.ndarray, PolicyState]:
        return self.values(leaves), state

    def exported_network(self, name: str = "policy") -> keras.Model:
        raise InputError(
            "NEC acts from dictionaries, which are no network to export: use its policy.pkl"
        )
