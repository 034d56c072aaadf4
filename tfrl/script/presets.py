"""The values that `experiments/mpc.py` takes for settings that are left at None."""

from typing import Any

from tfrl.errors import InputError

Values = dict[str, Any]

DEFAULTS: Values = {
    "steps": 800,
    "num_models": 5,
    "variance_power": 0.0,
    "hidden_sizes": (32, 32),
    "activation": "swish",
    "learning_rate": 3e-3,
    "weight_decay": 0.0,
    "batch_size": 64,
    "valid_split_ratio": 0.1,
    "patience": 10,
    "epochs": 200,
    "random_steps": 200,
    "refit_steps": 50,
    "planner": "cem",
    "horizon": 20,
    "n_candidates": 64,
    "num_cem_iters": 3,
    "percent_elites": 0.1,
    "initial_std": 0.25,
    "noise_beta": 2.0,
    "temperature": 1.0,
    "novelty_penalty": 0.0,
    "tilt_penalty": 0.0,
    "n_particles": 1,
    "discount": 1.0,
    "guide": False,
    "guide_share": 0.0,
}
# Changes by model, planner and environment.
PRESETS: dict[str, Values] = {
    "rnn": {
        "hidden_sizes": (32,),
        "activation": "tanh",
        "learning_rate": 1e-2,
        "patience": 5,
        "epochs": 60,
    },
    "shooting": {"horizon": 13, "n_candidates": 512},
    "Pendulum-v1 shooting": {"n_candidates": 512},  # The fast preset's few need iterations.
    # These two pay only for survival. Without the penalty, most plans tie and the cart drifts off.
    "CartPole-v1": {"horizon": 50, "novelty_penalty": 0.1},
    # Its motor is strong, and a first model from few steps lets the cart settle beside the wall.
    "InvertedPendulum-v5": {"initial_std": 0.025, "novelty_penalty": 0.1, "random_steps": 1000},
    "tfrl/Hover-v0": {
        **{"steps": 24_000, "random_steps": 20_000, "refit_steps": 2000},
        **{"hidden_sizes": (64, 64), "epochs": 100, "patience": 10},
        **{"planner": "icem", "horizon": 8, "percent_elites": 0.15},
    },
    "tfrl/Hover-v0 rnn": {"hidden_sizes": (64,), "batch_size": 16},
}

# At the plain rate, a model of the first slow swings takes several fits to learn the fast ones.
_PENDULUM: Values = {
    **{"learning_rate": 1e-2, "epochs": 60, "variance_power": 0.5},
    **{"n_candidates": 32, "guide_share": 0.5},
}
_FAST: Values = {
    **{"num_models": 2, "hidden_sizes": (128,) * 3, "variance_power": 1.0},
    **{"learning_rate": 2e-3, "batch_size": 128, "patience": 3},
    **{"planner": "icem", "percent_elites": 0.15},
}
_REACHER = _FAST | {
    **{"steps": 5000, "random_steps": 100, "refit_steps": 50},
    **{"hidden_sizes": (64, 64), "learning_rate": 5e-3, "batch_size": 64, "epochs": 30},
    **{"horizon": 15, "initial_std": 0.05, "noise_beta": 3.0},
}
_PUSHER = _FAST | {
    **{"steps": 15_000, "random_steps": 300, "refit_steps": 300},
    **{"variance_power": 0.5, "epochs": 20, "patience": 8},
    **{"horizon": 25, "n_candidates": 80, "percent_elites": 0.08},
    **{"initial_std": 0.06, "noise_beta": 4.0},
}
_CHEETAH = _FAST | {
    **{"steps": 50_000, "random_steps": 1000, "epochs": 12},
    **{"horizon": 6, "guide": True, "initial_std": 0.35, "noise_beta": 0.5, "tilt_penalty": 15.0},
}
_HOPPER = _FAST | {
    **{"steps": 6000, "random_steps": 500, "refit_steps": 500},
    **{"hidden_sizes": (96,) * 3, "epochs": 6, "horizon": 50, "tilt_penalty": 30.0},
}
_PETS: Values = {
    **{"hidden_sizes": (200,) * 4, "learning_rate": 1e-3, "weight_decay": 5e-4, "batch_size": 32},
    **{"epochs": 5, "valid_split_ratio": 0.0, "random_steps": 1, "refit_steps": 1},
    **{"horizon": 25, "n_candidates": 500, "num_cem_iters": 5, "n_particles": 20},
}
_PETS_CHEETAH = _PETS | {"steps": 300_000, "horizon": 30, "weight_decay": 7.5e-5}
BY_NAME: dict[str, dict[str, Values]] = {
    "fast": {
        "Pendulum-v1": _PENDULUM,
        "Reacher-v5": _REACHER,
        "Pusher-v5": _PUSHER,
        "HalfCheetah-v5": _CHEETAH,
        "Hopper-v5": _HOPPER,
    },
    "pets": {
        "Reacher-v5": _PETS | {"steps": 15_000, "n_candidates": 400, "learning_rate": 7.5e-4},
        "Pusher-v5": _PETS | {"steps": 15_000, "hidden_sizes": (200,) * 3},
        "HalfCheetah-v5": _PETS_CHEETAH,
        "Hopper-v5": _PETS_CHEETAH,  # The paper has no hopper.
    },
    "plain": {},
}


def mpc_preset(
    preset: str, env_id: str, model: str, planner: str | None, guide: bool | None
) -> Values:
    """The MPC script's defaults, changed by the planner, preset, model and environment in turn.

    Its entry `preset` is `plain` where the preset that was asked for has nothing for this case.
    """
    if env_id not in BY_NAME["pets"]:
        if preset == "pets":
            raise InputError(
                f"--preset pets is for {', '.join(BY_NAME[preset])}: drop it for {env_id}"
            )
        if (env_id, model) != ("Pendulum-v1", "ensemble"):
            preset = "plain"
    found = DEFAULTS | PRESETS.get(planner or "", {}) | BY_NAME[preset].get(env_id, {})
    found |= PRESETS.get(model, {}) | PRESETS.get(env_id, {})
    found |= PRESETS.get(f"{env_id} {model}", {}) | PRESETS.get(f"{env_id} {planner}", {})
    if found["guide"] if guide is None else guide:
        found["discount"] = 0.99  # Its critic needs one below 1.
    return found | {"preset": preset}
