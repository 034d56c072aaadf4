import json
import re

import pytest
import tensorflow as tf
from helpers import ROOT, python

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


@pytest.mark.slow
def test_the_exported_planner_gives_the_same_action_in_jax(tmp_path):
    benchmark = ROOT / "benchmarks" / "speed" / "gpu.py"
    python(benchmark, "--export", tmp_path, "--workloads", "small", "--envs", 2)
    for program in tmp_path.glob("*.mlir"):  # JAX's CUDA plugin refuses XLA's own dialect.
        assert not re.findall(r'= "?mhlo\.\w+', program.read_text())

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
