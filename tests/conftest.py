import os
import signal

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # As the commands have it.
if "PYTEST_XDIST_WORKER" in os.environ:  # Each worker has a core, and more threads only spin.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("POT_BACKEND_DISABLE_JAX", "1")
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}

import gymnasium as gym
import pytest

import tfrl

# A shell starts background jobs with Ctrl-C ignored, and the tests that send it would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def pendulum():
    return gym.make("Pendulum-v1")


@pytest.fixture(scope="session")
def pendulum_paths():
    """Ten random episodes of 60 steps."""
    with tfrl.Sampler("Pendulum-v1", None, 10, 60, seed=0) as sampler:
        return sampler.obtain_samples(random=True)
