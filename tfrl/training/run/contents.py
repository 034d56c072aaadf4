"""Finding the part that acts in what a snapshot holds."""

from typing import Any

from tfrl.sampling.sampler import Sampler
from tfrl.types import Agent


def actor_in(saved: Any) -> Any:
    """The agent or policy of a checkpoint or a sampler; or else `saved` itself."""
    saved = saved.get("agent", saved) if isinstance(saved, dict) else saved
    return saved.policy if isinstance(saved, Sampler) else saved


def policy_in(saved: Any) -> Any:
    """The same, and of an agent its policy."""
    actor = actor_in(saved)
    return actor.policy if isinstance(actor, Agent) else actor
