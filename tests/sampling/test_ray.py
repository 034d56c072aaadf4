import subprocess
import sys

import pytest
from helpers import ROOT, fails, python
from tfrl.experiments import compare

import tfrl

LOOPBACK = ROOT / "benchmarks" / "speed" / "loopback.py"


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["two_nodes", "local", "sweep"])
def test_on_a_real_ray_that_tries_no_address_beyond_loopback(scenario, tmp_path):
    trial = subprocess.run([sys.executable, LOOPBACK, "-c", ""], capture_output=True, text=True)
    if trial.returncode:
        pytest.skip(f"no network namespace can be made here: {trial.stderr.strip()}")
    done = python(
        LOOPBACK,
        ROOT / "tests" / "support" / "ray_scenarios.py",
        scenario,
        check=False,
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("address", ["", "localhost", "ray://local:1", True])
def test_an_address_that_is_none_is_refused_before_ray_is_asked(address):
    with pytest.raises(ValueError, match="local, auto or HOST:PORT"):
        tfrl.Sampler("Pendulum-v1", None, 1, 5, ray_address=address)


def test_without_ray_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ValueError, match=r"\[ray\]"):
        tfrl.Sampler("Pendulum-v1", None, 1, 5, ray_address="local").step(random=True)


def test_a_sweep_gives_each_agent_every_combination():
    settings = compare.Settings(
        agents=("sac", "ppo"), sweep=("discount=0.9,0.8", "hidden-sizes=8 8")
    )
    assert compare.swept(settings) == [
        f"{agent} --discount {discount} --hidden-sizes 8 8"
        for agent in ("sac", "ppo")
        for discount in (0.9, 0.8)
    ]


@pytest.mark.parametrize(("entry", "fix"), [("horizon", "horizon=10,20"), ("seed=1,2", "its seed")])
def test_a_bad_sweep_is_refused(entry, fix, capsys):
    assert fix in fails(capsys, "train", "compare", "--sweep", entry)
