"""Model-based control: collect data, fit a dynamics model, plan through it, and repeat."""

import dataclasses
from typing import TYPE_CHECKING, Any, Literal

import tfrl
from tfrl import script

if TYPE_CHECKING:
    import gymnasium as gym

_ONLY_FOR = {
    "noise_beta": ("planner", "icem"),
    "temperature": ("planner", "mppi"),
    "variance_power": ("model", "ensemble"),
    "guide_share": ("guide", True),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(script.RunSettings):
    """Learn a model of an environment, and control it by planning.

    The same command on the same folder resumes the run, and a larger --steps trains on. A setting
    left at None takes a preset for the model, planner and environment, which config.json records.
    """

    env: str = "Pendulum-v1"
    """A Gymnasium id, or module:Id."""
    steps: int | None = None
    """Environment steps in all. Default: 800, or the budget of the preset."""
    preset: Literal["fast", "pets", "plain"] | None = None
    """For Reacher, Pusher, HalfCheetah and Hopper: settings for a CPU, those of the PETS paper, or
    those of any other task. Pendulum has fast too, with the ensemble. Default: that of
    --start-from, or fast."""

    model: Literal["ensemble", "mlp", "rnn"] = "ensemble"
    reward: Literal["auto", "known", "learned"] = "auto"
    """auto learns the reward only if the environment and the built-in table lack it."""
    termination: Literal["auto", "known", "learned"] = "auto"
    """As --reward."""
    num_models: int | None = None
    """Members of the ensemble."""
    variance_power: float | None = None
    """Weights the ensemble's loss by its variance: 0 is the likelihood, 1 like squared error."""
    hidden_sizes: tuple[int, ...] | None = None
    """Layer widths of the dynamics model."""
    activation: str | None = None
    outcome_hidden_sizes: tuple[int, ...] = (32, 32)
    """Layer widths of the reward and termination models."""
    learning_rate: float | None = None
    weight_decay: float | None = None
    batch_size: int | None = None
    valid_split_ratio: float | None = None
    """Share of the data that is held out to stop training."""
    patience: int | None = None
    """Epochs without a gain on the held-out data, after which a fit stops."""
    epochs: int | None = None
    """The most that one fit may take."""
    random_steps: int | None = None
    """Steps at random before the first fit."""
    refit_steps: int | None = None
    """New steps after which a refit is due. It waits up to 1,000 steps for an episode to end."""

    planner: Literal["cem", "icem", "mppi", "shooting"] | None = None
    horizon: int | None = None
    """Steps in a plan."""
    n_candidates: int | None = None
    """Plans in each iteration."""
    num_cem_iters: int | None = None
    """Iterations of CEM, iCEM or MPPI."""
    percent_elites: float | None = None
    """The fraction of plans that CEM or iCEM refits to."""
    initial_std: float | None = None
    """The spread that a search starts with, as a share of the action range."""
    noise_beta: float | None = None
    """For iCEM: 0 draws white noise, and more draws smoother plans."""
    temperature: float | None = None
    """For MPPI: a plan whose return is lower by this much weighs 1/e as much."""
    novelty_penalty: float | None = None
    """The cost of leaving the states that the model has seen."""
    tilt_penalty: float | None = None
    """For HalfCheetah and Hopper: plans pay this times the square of the torso's pitch."""
    n_particles: int | None = None
    """Rollouts of each plan, rounded up to a multiple of the ensemble's members."""
    discount: float | None = None
    guide: bool | None = None
    """Also train SAC, whose policy proposes plans and whose critic values their ends."""
    guide_share: float | None = None
    """The share of training steps that the guide takes itself, so that its critic sees them.
    Default: 0, or 0.5 in Pendulum's fast preset."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """Of the dynamics network's products in plans."""

    def unused(self) -> set[str]:
        return {name for name, (flag, value) in _ONLY_FOR.items() if getattr(self, flag) != value}

    def name(self) -> str:
        return f"{self.script_name()}-{script.registered_id(self.env)}"

    def resolved(self) -> "Settings":
        """These settings, with those left at None taken from the preset."""
        # Weights fit only the network of their own preset. A run that records none has had none.
        earlier = map(script.stored_flags, (self.folder, self.like, self.start_from))
        asked = self.preset or next((run.get("preset", "plain") for run in earlier if run), "fast")
        env_id = script.registered_id(self.env)
        values = script.mpc_preset(asked, env_id, self.model, self.planner, self.guide)
        if self.reward == "learned" or self.env_arguments() or (self.action_repeat or 1) > 1:
            values["tilt_penalty"] = 0.0
        complete = dataclasses.replace(self, preset=None).filled(values)
        for name in complete.unused():
            if getattr(self, name) is not None:
                flag, value = _ONLY_FOR[name]
                raise script.InputError(
                    f"--{name.replace('_', '-')} needs --{flag} {value}: drop it"
                )
        return complete

    def pick(self, *names: str) -> dict[str, Any]:
        """Resolved settings, as the keyword arguments of the same names."""
        return {name: getattr(self, name) for name in names}


def build_planner(s: Settings) -> "tfrl.Planner | None":
    """iCEM or MPPI. The controller builds the other planners itself."""
    script.integers(1, **s.pick("n_candidates", "num_cem_iters"))
    assert s.n_candidates and s.num_cem_iters
    assert s.percent_elites is not None and s.initial_std is not None
    if s.planner == "icem":
        script.within("percent_elites", s.percent_elites, 0, 1, "(]")
        return tfrl.ICEM(
            candidates=s.n_candidates,
            iterations=s.num_cem_iters,
            elites=max(1, round(s.percent_elites * s.n_candidates)),
            **s.pick("initial_std", "noise_beta"),
        )
    if s.planner == "mppi":
        return tfrl.MPPI(
            candidates=s.n_candidates,
            iterations=s.num_cem_iters,
            std=s.initial_std,
            **s.pick("temperature"),
        )
    return None


def build_agent(s: Settings, env: "gym.Env") -> "tfrl.MPCAgent":
    """Wire the models, the controller and the agent together."""
    import numpy as np

    seeds = iter(np.random.SeedSequence(s.seed).generate_state(6).tolist())
    fitting = s.pick("learning_rate", "weight_decay", "batch_size", "valid_split_ratio", "patience")
    network = s.pick("hidden_sizes", "activation")

    dynamics: tfrl.WorldModel
    if s.model == "ensemble":
        own = s.pick("num_models", "variance_power")
        dynamics = tfrl.DynamicsEnsemble(env, seed=next(seeds), **own, **network, **fitting)
    else:
        model_type = tfrl.MLPDynamics if s.model == "mlp" else tfrl.RNNDynamics
        dynamics = model_type(env, seed=next(seeds), **network, **fitting)

    if s.termination == "known" and not script.is_known(env, "termination"):
        raise script.InputError(
            f"the termination is unknown for {s.env}: use --termination learned"
        )
    learned: dict[str, Any] = {}
    outcomes: dict[Literal["reward", "termination"], type] = {
        "reward": tfrl.RewardModel,
        "termination": tfrl.TerminationModel,
    }
    for kind, outcome_type in outcomes.items():
        choice, seed = getattr(s, kind), next(seeds)
        if choice == "learned" or (choice == "auto" and not script.is_known(env, kind)):
            learned[f"{kind}_model"] = outcome_type(
                env, num_models=1, hidden_sizes=s.outcome_hidden_sizes, seed=seed, **fitting
            )

    if s.tilt_penalty:
        if "reward_model" in learned:
            raise script.InputError("--tilt-penalty needs the known reward: set it to 0")
        learned["reward_fn"] = script.upright_reward(env, s.tilt_penalty)
    policy_seed, agent_seed = next(seeds), next(seeds)
    if s.guide:
        learned["guide"] = tfrl.SAC(env, seed=next(seeds), **s.pick("discount", "random_steps"))
    policy = tfrl.MPCController(
        env,
        dynamics,
        use_cem=s.planner == "cem",
        planner=build_planner(s),
        seed=policy_seed,
        **s.pick("horizon", "n_candidates", "num_cem_iters", "percent_elites", "initial_std"),
        **s.pick("novelty_penalty", "n_particles", "discount", "precision"),
        **learned,
    )
    return tfrl.MPCAgent(
        policy,
        guide_share=(s.guide and s.guide_share) or 0.0,
        seed=agent_seed,
        **s.pick("random_steps", "refit_steps", "epochs"),
    )


def main(settings: Settings) -> None:
    """Train, and leave the model's report beside the run's other files."""
    with script.make_env(settings, settings.env, "vector") as env:
        s = settings.resolved()
        agent = build_agent(s, env)
        script.train(s, agent, env)
    script.report_on_model(agent, s.folder, agent.is_trained)


if __name__ == "__main__":
    script.run(Settings, main)
