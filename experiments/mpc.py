"""Model-based control: collect data, fit a dynamics model, plan through it, and repeat."""

import dataclasses
import warnings
from typing import Any, Literal

import tfrl
from tfrl.cli.script import RunSettings, filled, run_script, train_as
from tfrl.errors import InputError

DEFAULTS: dict[str, Any] = {
    "hidden_sizes": (32, 32),
    "activation": "swish",
    "learning_rate": 3e-3,
    "patience": 10,
    "epochs": 200,
    "random_steps": 200,
    "horizon": 20,
    "n_candidates": 64,
    "initial_std": 0.25,
    "novelty_penalty": 0.0,
}
# Changes to DEFAULTS by model, planner and environment, applied in that order.
PRESETS: dict[str, dict[str, Any]] = {
    "rnn": {
        "hidden_sizes": (32,),
        "activation": "tanh",
        "learning_rate": 1e-2,
        "patience": 5,
        "epochs": 60,
    },
    "shooting": {"horizon": 13, "n_candidates": 512},
    # These two pay only for survival. Without the penalty, most plans tie and the cart drifts off.
    "CartPole-v1": {"horizon": 50, "novelty_penalty": 0.1},
    # Its motor is strong, and a first model from few steps lets the cart settle beside the wall.
    "InvertedPendulum-v5": {"initial_std": 0.025, "novelty_penalty": 0.1, "random_steps": 1000},
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(RunSettings):
    """Learn a model of an environment, and control it by planning.

    The same command on the same folder resumes the run, and a larger --steps trains on. A setting
    left at None takes a preset for the model, planner and environment, which config.json records.
    """

    env: str = "Pendulum-v1"
    """A Gymnasium id, or module:Id."""
    steps: int = 800
    """Environment steps in all."""

    model: Literal["ensemble", "mlp", "rnn"] = "ensemble"
    reward: Literal["auto", "known", "learned"] = "auto"
    """auto learns the reward only if the environment and the built-in table lack it."""
    termination: Literal["auto", "known", "learned"] = "auto"
    """As --reward."""
    num_models: int = 5
    """Members of the ensemble."""
    hidden_sizes: tuple[int, ...] | None = None
    """Layer widths of the dynamics model."""
    activation: str | None = None
    outcome_hidden_sizes: tuple[int, ...] = (32, 32)
    """Layer widths of the reward and termination models."""
    learning_rate: float | None = None
    weight_decay: float = 0.0
    batch_size: int = 64
    valid_split_ratio: float = 0.1
    """Share of the data that is held out to stop training."""
    patience: int | None = None
    """Epochs without a gain on the held-out data, after which a fit stops."""
    epochs: int | None = None
    """The most that one fit may take."""
    random_steps: int | None = None
    """Steps at random before the first fit."""
    refit_steps: int = 50
    """New steps after which the end of an episode brings a refit."""

    planner: Literal["cem", "shooting"] = "cem"
    horizon: int | None = None
    """Steps in a plan."""
    n_candidates: int | None = None
    """Plans in each iteration."""
    num_cem_iters: int = 3
    percent_elites: float = 0.1
    """The fraction of plans that CEM refits to."""
    initial_std: float | None = None
    """The spread that CEM starts with, as a share of the action range."""
    novelty_penalty: float | None = None
    """The cost of leaving the states that the model has seen."""
    n_particles: int = 1
    """Rollouts of each plan, rounded up to a multiple of the ensemble's members."""
    discount: float = 1.0

    def resolved(self, env_id: str) -> "Settings":
        """These settings, with those left at None filled in for the registered `env_id`."""
        defaults = dict(DEFAULTS)
        for key in (self.model, self.planner, env_id):
            defaults |= PRESETS.get(key, {})
        return filled(self, "mpc", env_id, defaults)


def build_agent(s: Any, env: Any) -> "tfrl.MPCAgent":
    """Wire the models, the controller and the agent together."""
    import numpy as np

    from tfrl.envs import tasks

    seeds = iter(np.random.SeedSequence(s.seed).generate_state(5).tolist())
    names = ("learning_rate", "weight_decay", "batch_size", "valid_split_ratio", "patience")
    fitting = {name: getattr(s, name) for name in names}
    network = {"hidden_sizes": s.hidden_sizes, "activation": s.activation}

    dynamics: Any
    if s.model == "ensemble":
        dynamics = tfrl.DynamicsEnsemble(
            env, num_models=s.num_models, seed=next(seeds), **network, **fitting
        )
    else:
        model_type = tfrl.MLPDynamics if s.model == "mlp" else tfrl.RNNDynamics
        dynamics = model_type(env, seed=next(seeds), **network, **fitting)

    if s.termination == "known" and not tasks.is_known(env, "termination"):
        raise InputError(f"the termination is unknown for {s.env}: use --termination learned")
    learned: dict[str, Any] = {}
    outcomes: dict[tasks.Kind, Any] = {
        "reward": tfrl.RewardModel,
        "termination": tfrl.TerminationModel,
    }
    for kind, outcome_type in outcomes.items():
        choice, seed = getattr(s, kind), next(seeds)
        if choice == "learned" or (choice == "auto" and not tasks.is_known(env, kind)):
            learned[f"{kind}_model"] = outcome_type(
                env, num_models=1, hidden_sizes=s.outcome_hidden_sizes, seed=seed, **fitting
            )

    policy = tfrl.MPCController(
        env,
        dynamics,
        use_cem=s.planner == "cem",
        horizon=s.horizon,
        n_candidates=s.n_candidates,
        num_cem_iters=s.num_cem_iters,
        percent_elites=s.percent_elites,
        initial_std=s.initial_std,
        novelty_penalty=s.novelty_penalty,
        n_particles=s.n_particles,
        discount=s.discount,
        seed=next(seeds),
        **learned,
    )
    return tfrl.MPCAgent(
        policy,
        random_steps=s.random_steps,
        refit_steps=s.refit_steps,
        epochs=s.epochs,
        seed=next(seeds),
    )


def main(settings: Settings) -> None:
    """Train, and leave the model's report beside the run's other files."""
    from tfrl import checks
    from tfrl.envs.make import make_for_planning, registered_id

    checks.integers(0, seed=settings.seed)
    with make_for_planning(settings.env) as env:
        s: Any = settings.resolved(registered_id(env, settings.env))
        agent = build_agent(s, env)
        episodes = train_as(s, agent, env)
    if not episodes or episodes[-1]["step"] < (s.random_steps or s.refit_steps):
        warnings.warn(
            "the policy is untrained, because the first fit waits for an episode to end after "
            "--random-steps. Raise --steps, or start a run with a shorter --max-path-length",
            stacklevel=1,
        )
    if agent.report is not None:
        agent.report.plot(s.run_dir / "model_report.png")
    print(f"Saved the run. Score it with: tfrl evaluate {s.run_dir}")


if __name__ == "__main__":
    run_script(Settings, main)
