"""What an agent or a policy may have beyond `Agent` and `Actor`. Training requires none of it.

To take part, give your class the member. It need not derive from the protocol.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

if TYPE_CHECKING:
    import keras


@runtime_checkable
class ChecksRoom(Protocol):
    """An agent whose memory grows with its run."""

    def require_room_for(self, steps: int) -> None:
        """Refuse a run of that many steps, if it would outgrow the machine's memory."""


@runtime_checkable
class TakesRawRewards(Protocol):
    """An agent whose steps may hold the rewards from before a normaliser."""

    takes_raw_rewards: bool


@runtime_checkable
class TakesNetworks(Protocol):
    """An agent that has more to take from `start_from` than its policy's weights."""

    def take_networks_of(self, other: object) -> None:
        """Copy the networks of an agent of this class, or of its policy."""


@runtime_checkable
class HasHistograms(Protocol):
    """An agent that logs more than its weights under `histogram_every`."""

    def named_histograms(self) -> Mapping[str, np.ndarray]:
        """The values to count, by the name of their histogram."""


@runtime_checkable
class DrawsPictures(Protocol):
    """An agent that leaves pictures in its run folder."""

    def draw_pictures_into(self, folder: Path) -> None:
        """Called after each checkpoint."""


@runtime_checkable
class HasEncoder(Protocol):
    """An agent or a policy whose run leaves an `encoder.keras`."""

    @property
    def exported_encoder(self) -> "keras.Model | None":
        """The model to write, if there is one."""


@runtime_checkable
class ShowsTrails(Protocol):
    """An agent whose run leaves a `trails.png`."""

    @property
    def shows_trails(self) -> bool:
        """Whether to draw where its episodes went."""


@runtime_checkable
class Prepares(Protocol):
    """An agent that begins with a stage in which it does not try to solve the task."""

    @property
    def is_preparing(self) -> bool:
        """Whether it is in that stage, whose episodes a curriculum leaves out."""


@runtime_checkable
class RepeatsStarts(Protocol):
    """An agent that compares several episodes from the same start."""

    @property
    def episodes_per_start(self) -> int:
        """The episodes in a row that get the same seed."""


@runtime_checkable
class KeepsStatistics(Protocol):
    """A policy that remembers the statistics of its environment's normalisers, as `Policy` does."""

    env_statistics: list[dict[str, np.ndarray]]

    @property
    def takes_raw_observations(self) -> bool:
        """Whether it acts on the observations from before a `NormalizedEnv`."""
