import json
import re

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from helpers import ROOT, python
from test_mpc import controller

import tfrl
from tfrl import device


def test_a_visible_gpu_gets_memory_growth_and_is_named(monkeypatch):
    gpu, grown = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU"), []
    for name in ("list_physical_devices", "get_visible_devices"):
        monkeypatch.setattr(tf.config, name, lambda kind: [gpu])
    experimental = tf.config.experimental
    monkeypatch.setattr(experimental, "set_memory_growth", lambda *args: grown.append(args))
    monkeypatch.setattr(experimental, "get_device_details", lambda _: {"device_name": "Mock"})

    device.allow_memory_growth()

    assert grown == [(gpu, True)]
    assert device.describe() == "GPU (Mock)"


@pytest.mark.parametrize(
    ("env_id", "kind", "settings"),
    [
        ("Pendulum-v1", tfrl.DynamicsEnsemble, {"discount": 0.9}),
        ("Pendulum-v1", tfrl.RNNDynamics, {"planner": tfrl.ICEM(iterations=2)}),
        ("CartPole-v1", tfrl.MLPDynamics, {"use_cem": False}),
    ],
    ids=["noise", "memory", "endings"],
)
def test_a_gpu_makes_the_plans_that_a_cpu_does(monkeypatch, env_id, kind, settings):
    env = gym.make(env_id)
    model = kind(env, hidden_sizes=(8,), seed=0)
    obs = np.stack([env.reset(seed=seed)[0] for seed in range(2)])

    def plan(gpu):
        monkeypatch.setattr(device, "has_gpu", lambda: gpu)
        policy = tfrl.MPCController(env, model, n_candidates=20, horizon=4, seed=0, **settings)
        _, state, info = policy.act(obs, policy.initial_state(2))
        return state | info

    on_cpu, on_gpu = plan(False), plan(True)
    for name, expected in on_cpu.items():
        np.testing.assert_allclose(on_gpu[name], expected, atol=1e-4, err_msg=name)


@pytest.mark.parametrize(
    ("gpu", "horizon", "looped"), [(False, 50, True), (True, 50, False), (True, 51, True)]
)
def test_a_gpu_gets_short_horizons_written_out_from_one_trace(monkeypatch, gpu, horizon, looped):
    monkeypatch.setattr(device, "has_gpu", lambda: gpu)
    traced = []
    policy = controller(
        dynamics=lambda obs, action: traced.append(1) or obs + action,
        use_cem=False,
        horizon=horizon,
    )
    traced.clear()

    policy.get_action([0.5])

    (trace,) = policy._program.traces.values()
    assert any("While" in op.type for op in trace.graph.get_operations()) == looped
    assert len(traced) == 1


@pytest.mark.parametrize("gpu", [False, True])
def test_a_planner_can_follow_the_gradient_on_either_device(monkeypatch, gpu):
    monkeypatch.setattr(device, "has_gpu", lambda: gpu)

    def ascend(objective, start, bounds, seed):
        score = objective(start[:, None])[:, 0]
        return start + 0.1 * tf.gradients(score, start)[0], score

    action, _ = controller(planner=ascend, horizon=2).get_action([0.5])

    # The return is -(0.5 + a)**2 - (0.5 + a + b)**2, whose slope in a is -2 at a = b = 0.
    np.testing.assert_allclose(action, [-0.2], atol=1e-6)


@pytest.mark.slow
def test_the_exported_planner_gives_the_same_action_in_jax(tmp_path):
    benchmark = ROOT / "benchmarks" / "gpu.py"
    python(benchmark, "--export", tmp_path, "--workloads", "small", "--envs", 2)
    for program in tmp_path.glob("*.mlir"):  # JAX's CUDA plugin refuses XLA's own dialect.
        assert not re.findall(r'= "?mhlo\.\w+', program.read_text())
    assert "stablehlo.while" not in (tmp_path / "small-shooting-2.mlir").read_text()

    without_tensorflow = (
        "import runpy, sys; sys.modules['tensorflow'] = sys.modules['tfrl'] = None; "
        f"sys.path.insert(0, {str(benchmark.parent)!r}); "
        f"runpy.run_path({str(benchmark)!r}, run_name='__main__')"
    )
    flags = ("--replay", tmp_path, "--seconds", 0, "--out", tmp_path / "out")
    python("-c", without_tensorflow, *flags, cwd=tmp_path)

    rows = json.loads((tmp_path / "out").read_text())
    assert len(rows) == 4  # One for each planner.
    assert all(row["action_difference"] < 1e-4 for row in rows)
