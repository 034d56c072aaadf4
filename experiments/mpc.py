"""Model-based control: collect data, fit a dynamics model, plan through it, and repeat."""

import dataclasses
from pathlib import Path
from typing import Any, Literal

import tfrl
from tfrl.cli.script import run_script

PRESETS: dict[str, dict[str, Any]] = {
    # Every plan that survives scores the same, so the end of the track must be in sight in time.
    "CartPole-v1": {"horizon": 80},
    # A quarter of this motor's range topples the pole in a few steps.
    "InvertedPendulum-v5": {"initial_std": 0.025},
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """Learn a model of an environment, and control it by planning.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    env: str = "Pendulum-v1"
    """A Gymnasium id, or module:Id."""
    steps: int = 800
    """Environment steps in all."""
    seed: int = 0
    run_dir: Path | None = None
    """Default: runs/mpc-ENV-SEED."""
    max_path_length: int | None = None
    """Steps after which an episode is cut. Default: the environment's limit, or 1000."""

    model: Literal["ensemble", "mlp", "rnn"] = "ensemble"
    reward: Literal["auto", "known", "learned"] = "auto"
    """auto learns the reward only if the environment and the built-in table lack it."""
    termination: Literal["auto", "known", "learned"] = "auto"
    """As --reward."""
    num_models: int = 5
    """Members of the ensemble."""
    hidden_sizes: tuple[int, ...] | None = None
    """Layer widths of the dynamics model. Default: 32 32, or 32 for rnn."""
    activation: str | None = None
    """Default: swish, or tanh for rnn."""
    learning_rate: float = 3e-3
    weight_decay: float = 0.0
    batch_size: int = 64
    valid_split_ratio: float = 0.1
    """Share of the data that is held out to stop training."""
    patience: int = 10
    """Epochs without a gain on the held-out data, after which a fit stops."""
    epochs: int = 200
    """The most that one fit may take."""
    random_steps: int = 200
    """Steps at random before the first fit."""
    refit_steps: int = 50
    """New steps after which the end of an episode brings a refit."""

    planner: Literal["cem", "shooting"] = "cem"
    horizon: int | None = None
    """Steps in a plan. Default: 25, or the preset."""
    n_candidates: int | None = None
    """Plans in each iteration. Default: 64, or 256 for shooting."""
    num_cem_iters: int = 3
    percent_elites: float = 0.1
    """The fraction of plans that CEM refits to."""
    initial_std: float | None = None
    """The spread that CEM starts with, as a share of the action range. Default: 0.25, or the preset."""
    n_particles: int = 1
    """Rollouts of each plan, rounded up to a multiple of the ensemble's members."""
    discount: float = 1.0

    def resolved(self) -> "Settings":
        """These settings, with the defaults that depend on other settings filled in."""
        defaults: dict[str, Any] = {
            "run_dir": Path("runs", f"mpc-{self.env.split(':')[-1].replace('/', '-')}-{self.seed}"),
            "hidden_sizes": (32,) if self.model == "rnn" else (32, 32),
            "activation": "tanh" if self.model == "rnn" else "swish",
            "n_candidates": 64 if self.planner == "cem" else 256,
            "horizon": 25,
            "initial_std": 0.25,
        } | PRESETS.get(self.env, {})
        return dataclasses.replace(
            self, **{name: value for name, value in defaults.items() if getattr(self, name) is None}
        )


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

    learned: dict[str, Any] = {}
    for kind, outcome_type in (
        ("reward", tfrl.RewardModel),
        ("termination", tfrl.TerminationModel),
    ):
        choice, seed = getattr(s, kind), next(seeds)
        if choice == "learned" or (choice == "auto" and not tasks.is_known(env, kind)):
            learned[f"{kind}_model"] = outcome_type(
                env, num_models=1, hidden_sizes=(32, 32), seed=seed, **fitting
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
    from tfrl.envs.make import make_for_planning

    checks.integers(0, seed=settings.seed)
    settings = settings.resolved()
    recorded = dataclasses.asdict(settings)
    steps, run_dir = recorded.pop("steps"), recorded.pop("run_dir")
    with make_for_planning(settings.env) as env:
        agent = build_agent(settings, env)
        tfrl.train(
            agent,
            env,
            steps,
            run_dir,
            seed=settings.seed,
            max_path_length=settings.max_path_length,
            settings=recorded,
        )
    if agent.report is not None:
        agent.report.plot(run_dir / "model_report.png")
    print(f"Saved the run. Score it with: tfrl evaluate {run_dir}")


if __name__ == "__main__":
    run_script(Settings, main)
