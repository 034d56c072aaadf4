"""Running a policy in several copies of an environment."""

import contextlib
import copy
import itertools
import operator
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from tfrl import checks, cluster, memory, trees
from tfrl.abilities import RepeatsStarts, TakesRawRewards
from tfrl.envs import raw
from tfrl.envs.info import LONGEST_EPISODE
from tfrl.envs.source import EnvLike, EnvSource
from tfrl.envs.spaces import random_actions
from tfrl.errors import InputError
from tfrl.sampling.array import ArrayGroup
from tfrl.sampling.pool import Pool, WorkerPool
from tfrl.sampling.ray_pool import RayPool
from tfrl.sampling.slots import Outcome, Sight, SlotArguments, SlotGroup, without_episode
from tfrl.sampling.together import Together, path_of, rows_of
from tfrl.sampling.view import View, keep_statistics, kept_statistics
from tfrl.serializable import Serializable
from tfrl.storage import codec
from tfrl.types import Actor, Episode, PolicyState, Step

_STEPS_KEPT = 100  # Of an episode that is only scored.
_LONG_EPISODE = 10_000
_BYTES_PER_COPY, _BYTES_PER_STEP = 1000, 20  # At the least.


class Sampler(Serializable):
    """Steps `num_rollouts` copies of `env` together. The policy sees one batch for each step.

    Every episode is seeded from `seed`, its copy and its number, so `n_parallel` changes nothing
    but the speed. Close the sampler, or use it in a `with` block, to stop its workers early.

    Args:
        env: an environment, which is copied and left alone; an id; or a function that makes one.
            One that cannot be copied is used as it is, if `num_rollouts` is 1.
        policy: a `tfrl.Policy`, or `None` if all actions are to be random.
        max_path_length: episodes are truncated after this many steps.
        n_parallel: worker processes that share the copies; 1 steps them in this process.
        vae: encodes the copies' frames in one batch. The policy and the paths get the codes.
        ray_address: run the `n_parallel` workers on Ray: `local`, `auto` or `HOST:PORT`. One that
            dies is replaced. Snapshots and clones leave the address out.

    Attributes:
        total_timesteps_sampled: the steps that the environments have really taken.
    """

    def __init__(
        self,
        env: EnvLike | EnvSource,
        policy: Any,
        num_rollouts: int,
        max_path_length: int,
        n_parallel: int = 1,
        vae: Any = None,
        *,
        seed: int | None = None,
        ray_address: str | None = None,
    ) -> None:
        checks.integers(
            1, num_rollouts=num_rollouts, max_path_length=max_path_length, n_parallel=n_parallel
        )
        require_room(num_rollouts)
        if ray_address is not None:
            cluster.require_address(ray_address)
        self._owns_source = not isinstance(env, EnvSource)
        env = EnvSource.of(env)
        self._ray_address, ray_address = ray_address, None
        self.quick_init(locals())
        self.total_timesteps_sampled = 0
        self._source, self._count, self._limit = env, num_rollouts, max_path_length
        self._n_parallel = min(n_parallel, num_rollouts)
        self._action_space = copy.deepcopy(env.info.action_space)
        self._rng = checks.generator(seed)
        self._seed = int(self._rng.integers(2**63))
        self._steps: list[list[dict[str, Any]]] = [[] for _ in range(num_rollouts)]
        self._policy_state: PolicyState | None = None
        self._view = View(env.info, vae)
        self._sights: list[Sight] = []
        # The copies live in the executor while there is one, and otherwise in `_saved`.
        self._executor: SlotGroup | Pool | None = None
        self._saved: list[bytes | None] = [None] * num_rollouts
        self._unusable, self._plays = "", 1
        self.policy = policy

    source = property(lambda self: self._source, doc="Where its environments come from.")
    max_path_length = property(lambda self: self._limit, doc="The steps that cut an episode.")

    @property
    def policy(self) -> Any:
        """The policy that acts. A new one starts from its initial state."""
        return self._policy

    @policy.setter
    def policy(self, policy: Any) -> None:
        if policy is not None and not isinstance(policy, Actor):
            raise InputError(
                f"policy must have initial_state(n) and act(obs, state), got {policy!r}: derive "
                "it from tfrl.Policy"
            )
        self._view.require_suits(policy)
        plays = policy.episodes_per_start if isinstance(policy, RepeatsStarts) else 1
        if plays != self._plays:
            self.close()  # The copies come back with the new number.
        self._plays = plays
        self._policy = policy
        is_raw = isinstance(policy, TakesRawRewards) and policy.takes_raw_rewards
        is_raw = is_raw and raw.hides_rewards(self._source.info)
        names = [f"raw_{n}" if is_raw and n == "rewards" else n for n in Step._fields[:-1]]
        self._step_columns = operator.itemgetter(*names)
        if "policy" in self._init_args:
            self._init_args["policy"] = policy
        self._policy_state = None

    def obtain_samples(self, random: bool = False, deterministic: bool = False) -> list[Episode]:
        """Whole episodes with at least `num_rollouts * max_path_length` steps in all.

        Once enough steps are taken, the running episodes are finished and no new one begins, so no
        step is dropped. Episodes that `step` has begun are continued.

        Args:
            random: draw from the action space, and leave the policy out.
            deterministic: ask the policy for its mean action.

        Returns:
            Dicts of `observations`, `actions`, `rewards`, `next_observations`, `terminated`,
            `truncated` and `dones`, each `[T, ...]`, and the dicts `env_infos` and `agent_infos`.
            Where a normaliser changes them, they also have `raw_rewards`, `raw_observations`
            and `raw_next_observations`.
        """
        steps = int(self._count) * int(self._limit)
        memory.require(f"{steps:,} steps", _BYTES_PER_STEP * steps, "max_path_length")
        self._view.forget()
        return self._episodes(self._count * self._limit, random, deterministic)

    def step(self, random: bool = False, deterministic: bool = False) -> Step:
        """Advance every copy once. A copy whose episode ends starts another."""
        rows, paths = self._advance([True] * self._count, random, deterministic)
        if isinstance(rows, Together):
            columns = map(trees.copied, self._step_columns(rows))
        else:
            columns = map(trees.stack, zip(*map(self._step_columns, rows), strict=True))
        return Step._make([*columns, list(paths.values())])

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        """Call a method of every copy, or read an attribute, and return one result for each.

        After a method, copies that have taken no step in their episode are reset again, with the
        same seed. A new task or level thus applies to the next `obtain_samples`.
        """
        if name in ("reset", "step", "close"):
            raise InputError(f"the sampler calls {name} itself: use its own step or close")
        return self._change_copies("call", name, args, kwargs)

    def score(self, deterministic: bool) -> list[tuple[np.ndarray, dict[str, Any]]]:
        """Play one episode in each copy, and end the sampler's life. Observations are not kept.

        Returns:
            For each copy, the environment's own rewards, and the last rows of its `env_infos`.
        """
        rewards: list[list[np.ndarray]] = [[] for _ in range(self._count)]
        last: dict[int, dict[str, Any]] = {}
        self._policy_state = self.policy.initial_state(self._count)  # The statistics are in place.
        try:
            for step in itertools.count(1):
                active = [index not in last for index in range(self._count)]
                if not any(active):
                    break
                paths = self._advance(active, False, deterministic)[1]
                last |= {index: path["env_infos"] for index, path in paths.items()}
                for index, steps in enumerate(self._steps if step % _STEPS_KEPT == 0 else ()):
                    if steps:
                        paths[index], self._steps[index] = path_of(steps[:-1], index), steps[-1:]
                for index, path in paths.items():
                    rewards[index].append(raw.steady(path)["rewards"])
                if step == _LONG_EPISODE and self._limit == LONGEST_EPISODE:
                    warnings.warn(
                        f"an episode has passed {step:,} steps, and may run to {self._limit:,}: if "
                        "the task has no end of its own, give max_path_length",
                        stacklevel=2,
                    )
        finally:
            self._unusable = "it has scored its episodes"
            self._release()
        return [(np.concatenate(each), last[index]) for index, each in enumerate(rewards)]

    @contextlib.contextmanager
    def for_scoring(self, at_any_cost: bool = False) -> Iterator[EnvSource | None]:
        """Environments to play in beside the sampler's own.

        A lone one that cannot be copied may be a device, so it is lent out itself. That has to wait
        for its episode to end, and gives `None` until then, unless it is asked for `at_any_cost`.
        """
        executor = self._started()
        self.pass_on_learned()
        is_lone = self._count == 1 and isinstance(executor, SlotGroup)
        if not is_lone or (env := executor.each("sole")[0]) is None:
            yield self._source.others()
        elif self._steps[0] and not at_any_cost:
            yield None
        else:
            yield self._source.lending([env])
            self._change_copies("begin_again")

    def pass_on_learned(self) -> None:
        """Let later copies start from what the user's own wrappers have gathered in the first."""
        if self._executor is not None:
            self._source.info.learned = self._executor.each("gathered")[0]

    def leave_episodes(self) -> None:
        """Go on with new episodes in new copies of the environment."""
        self.close()
        self._saved = [saved and without_episode(saved) for saved in self._saved]

    def close(self) -> None:
        """Stop the workers and close the copies. It can still be saved, or used again."""
        try:
            if self._executor is not None and not self._unusable:
                self._saved = list(self._executor.each("save"))
        except (InputError, RuntimeError) as error:
            self._unusable = f"it was closed, and {error}"
        finally:
            self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def get_state(self) -> dict[str, Any]:
        self._require_usable()
        return {
            "seed": self._seed,
            "rng": self._rng.bit_generator.state,
            "total_timesteps_sampled": self.total_timesteps_sampled,
            "steps": self._rows(),
            "policy_state": self._policy_state,
            "envs": list(self._saved) if self._executor is None else self._executor.each("save"),
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        # Opened now, while any code that the user supplied to `load` is at hand.
        saved = [data and codec.dumps(codec.loads(data)) for data in state["envs"]]
        if self._executor is not None:
            self._release()
        self._saved, self._unusable = saved, ""
        self._seed, self._rng.bit_generator.state = state["seed"], state["rng"]
        self.total_timesteps_sampled = state["total_timesteps_sampled"]
        self._steps = [list(steps) for steps in state["steps"]]
        self._policy_state = state["policy_state"]
        for row in itertools.chain(*self._steps) if raw.hides_rewards(self._source.info) else ():
            row.setdefault("raw_rewards", row["rewards"])  # Some files lack them.

    def _episodes(self, quota: int, random: bool, deterministic: bool) -> list[Episode]:
        """Run until no episode is under way and `quota` steps are taken; order paths by copy."""
        finished: list[list[Episode]] = [[] for _ in range(self._count)]
        taken = sum(map(len, self._steps))
        while any(active := [taken < quota or bool(steps) for steps in self._steps]):
            for index, path in self._advance(active, random, deterministic)[1].items():
                finished[index].append(path)
            taken += sum(active)
        return [path for paths in finished for path in paths]

    def _advance(
        self, active: list[bool], random: bool, deterministic: bool
    ) -> tuple[Any, dict[int, Episode]]:
        """Step the active copies, and return their transitions and finished paths."""
        executor = self._started()
        is_new = self._policy_state is None and not random  # It has yet to act here.
        if is_new and (statistics := kept_statistics(self.policy)):
            self._change_copies("adopt", statistics, True)
        joined = executor if isinstance(executor, ArrayGroup) and executor.is_joined else None
        actions, infos, state = self._choose(random, deterministic, joined)
        self._unusable = "an environment failed or was interrupted in the middle of a step"
        advance = self._one_by_one if joined is None else self._as_one
        rows, paths = advance(executor, actions, active, infos)
        self.total_timesteps_sampled += sum(active)
        if self._view.has_statistics:
            self._share_statistics(executor, acted=not random)
        self._policy_state, self._unusable = self._restarted(state), ""
        return rows, paths

    def _restarted(self, state: PolicyState | None) -> PolicyState | None:
        """`state`, begun anew for the copies whose episode has no step yet."""
        if not state or all(self._steps):
            return state
        fresh = np.array([not steps for steps in self._steps])
        return trees.replace_rows(state, self.policy.initial_state(self._count), fresh)

    def _one_by_one(self, executor: Any, actions: Any, active: list[bool], infos: Any) -> Any:
        actions = [trees.row(actions, i) for i in range(self._count)]
        outcomes = executor.step([a if on else None for a, on in zip(actions, active, strict=True)])
        rows, paths = [], {}
        seen = self._view.columns(self._sights, outcomes)
        for index, outcome in enumerate(outcomes):
            if outcome is None:
                continue
            row = _transition(seen[index], actions[index], outcome, trees.row(infos, index))
            rows.append(row)
            self._steps[index].append(row)
            self._sights[index] = outcome.sight
            if row["dones"]:
                paths[index], self._steps[index] = trees.stack(self._steps[index]), []
        return rows, paths

    def _as_one(self, executor: Any, actions: Any, active: list[bool], infos: Any) -> Any:
        rows = executor.step_all(np.asarray(actions), active, infos)
        for steps in itertools.compress(self._steps, active):
            steps.append(rows)
        paths = {}
        for index in np.flatnonzero(rows["dones"]).tolist():
            paths[index], self._steps[index] = path_of(self._steps[index], index), []
        return rows, paths

    def _rows(self) -> list[list[dict[str, Any]]]:
        return [rows_of(steps, index) for index, steps in enumerate(self._steps)]

    def _change_copies(self, method: str, *arguments: Any) -> list[Any]:
        executor, self._steps = self._started(), self._rows()
        try:
            return executor.each(method, *arguments)
        finally:
            self._view.forget()
            self._sights = executor.each("observe")

    def _share_statistics(self, executor: SlotGroup | Pool, acted: bool) -> None:
        """Give all copies their mean statistics. A policy that relies on them keeps them too."""
        mean = raw.average(executor.each("statistics"))
        if self._count > 1:
            executor.each("adopt", mean, False)
        if acted:
            keep_statistics(self.policy, mean)

    def _choose(
        self, random: bool, deterministic: bool, joined: ArrayGroup | None
    ) -> tuple[Any, Any, Any]:
        if random:
            return (
                random_actions(self._action_space, self._count, self._rng),
                {},
                self._policy_state,
            )
        if self.policy is None:
            raise InputError("this sampler has no policy: give it one, or pass random=True")
        state = self._policy_state or self.policy.initial_state(self._count)
        options = {"deterministic": True} if deterministic else {}
        if joined is None:
            obs = self._view.for_policy(self.policy, self._sights)
        else:
            obs = trees.copied(joined.observations)
        actions, state, infos = self.policy.act(obs, state, **options)
        if (shape := self._action_space.shape) is not None:
            actions = np.array(actions)
            if actions.shape != (self._count, *shape):
                raise InputError(
                    f"the policy must give actions of shape {[self._count, *shape]}, got "
                    f"{list(actions.shape)}: use the environment that it was built for"
                )
        return actions, trees.copied(infos), state

    def _started(self) -> SlotGroup | Pool:
        self._require_usable()
        if self._executor is None:
            slots = [
                SlotArguments(self._source, self._seed, index, self._limit, saved, self._plays)
                for index, saved in enumerate(self._saved)
            ]
            self._steps = self._rows()
            elsewhere = self._ray_address is not None or self._n_parallel > 1
            self._source.require(self._count, elsewhere)
            if elsewhere:
                self._source.close()
            if self._ray_address is not None:
                self._executor = RayPool(slots, self._n_parallel, self._ray_address)
            elif self._n_parallel > 1:
                self._executor = WorkerPool(slots, self._n_parallel)
            else:
                self._executor = ArrayGroup(slots)
            self._view.forget()
            self._sights = self._executor.each("observe")
            if not all(resumed := self._executor.each("is_resumed")):
                self._drop_episodes(resumed)
        return self._executor

    def _drop_episodes(self, kept: list[bool]) -> None:
        self._steps = [steps * is_kept for steps, is_kept in zip(self._steps, kept, strict=True)]
        self._policy_state = self._restarted(self._policy_state)
        warnings.warn(
            "the environment's state could not be carried over, so it goes on with a new episode, "
            "and will not match an unbroken run",
            stacklevel=2,
        )

    def _release(self) -> None:
        executor, self._executor = self._executor, None
        if executor is not None:
            executor.close()
        if self._owns_source:
            self._source.close()

    def _require_usable(self) -> None:
        if self._unusable:
            raise InputError(
                f"this sampler cannot go on or be saved, because {self._unusable}: build a new "
                "one, or load a snapshot"
            )


def require_room(copies: int) -> None:
    """Refuse more environments than fit in memory."""
    memory.require(
        f"{copies:,} environments", _BYTES_PER_COPY * int(copies), "num_rollouts or n_envs"
    )


def _transition(seen: Any, action: Any, outcome: Outcome, agent_info: Any) -> dict[str, Any]:
    return {
        **seen,
        "actions": action,
        "terminated": outcome.terminated,
        "truncated": outcome.truncated,
        "dones": outcome.terminated or outcome.truncated,
        "env_infos": outcome.info,
        "agent_infos": agent_info,
    }
