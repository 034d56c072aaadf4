"""Checks on a real Ray. `test_ray.py` runs each function in a namespace that has only loopback."""

import os
import signal
import sys
import threading
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest
from gymnasium.utils.env_checker import data_equivalence
from helpers import wait_for
from toys import Clock, Point

import tfrl
from tfrl import cluster
from tfrl.cli.main import main
from tfrl.sampling import ray_pool


class Whereabouts(gym.Wrapper):
    """Says where it runs. The copy that removes the file `trap` dies in the middle of that step."""

    pid = property(lambda self: os.getpid())
    home = property(lambda self: str(Path.home()))

    @property
    def node(self):
        import ray

        return ray.get_runtime_context().get_node_id()

    def step(self, action):
        result = self.env.step(action)
        try:
            Path("trap").unlink()
        except FileNotFoundError:
            return result
        os.kill(os.getpid(), signal.SIGKILL)


class Unseeded(Point):
    def step(self, action):
        obs, *rest = super().step(action)
        return obs + np.random.default_rng().random(1, np.float32), *rest


def pendulums(**options):
    return tfrl.Sampler(Whereabouts(gym.make("Pendulum-v1")), Clock(), 4, 9, seed=3, **options)


def course(sampler, mishaps=()):
    """Episodes before, between and after two mishaps, which strike in mid-episode."""
    paths = sampler.obtain_samples(random=True)
    for index in range(2):
        paths += [path for _ in range(13) for path in sampler.step(random=True).paths]
        if mishaps:
            mishaps[index]()
        paths += sampler.obtain_samples()
    return paths, sampler.total_timesteps_sampled


def two_nodes():
    import ray
    from ray.cluster_utils import Cluster

    with cluster.confined():
        nodes = Cluster()
        nodes.add_node(num_cpus=1, **cluster.quiet_node())
        second = nodes.add_node(num_cpus=1, **cluster.quiet_node())
    ray_pool._ORDERS_PER_SAVE = 10
    with pendulums() as sampler:
        expected = course(sampler)
    options = {"n_parallel": 2, "ray_address": nodes.address}

    with pendulums(**options) as sampler:
        assert data_equivalence(course(sampler), expected, exact=True)
    with pendulums(**options) as sampler, pytest.warns(UserWarning, match="takes its place") as log:
        assert len(set(sampler.call("node"))) == 2

        def lose_node():
            assert second.node_id in sampler.call("node")
            nodes.remove_node(second, allow_graceful=False)

        assert data_equivalence(course(sampler, [lose_node, Path("trap").touch]), expected, True)
        assert not Path("trap").exists()
    # More, if a replacement goes to the lost node before Ray knows of the loss.
    assert sum("takes its place" in str(entry.message) for entry in log) >= 2
    ray.shutdown()  # At exit the nodes would stop first, and Ray then ends its driver with 1.
    nodes.shutdown()


def local():
    import ray

    home, handler = str(Path.home()), lambda *_: None
    signal.signal(signal.SIGTERM, handler)
    os.environ["RAY_ADDRESS"] = "local"  # Which is what `auto` then means.
    with pendulums(ray_address="auto") as sampler:
        assert sampler.call("home") == [home] * 4 and str(Path.home()) == home
        assert os.getpid() not in sampler.call("pid")
        assert signal.getsignal(signal.SIGTERM) is handler
        listening = {c.laddr.ip for c in psutil.net_connections() if c.status == "LISTEN"}
        assert listening and listening <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}, listening
        sampler.step()
        tfrl.save(sampler, "sampler.pkl")
        with tfrl.load("sampler.pkl") as loaded:
            assert data_equivalence(loaded.obtain_samples(), sampler.obtain_samples(), exact=True)
            assert loaded.call("pid") == [os.getpid()] * 4
        with pytest.raises(ValueError, match="neither"):
            sampler.call("no_such_method")

    with tfrl.Sampler(Whereabouts(Unseeded()), None, 1, 9, ray_address="local") as sampler:
        sampler.step(random=True)
        sampler.call("pid")
        Path("trap").touch()
        with pytest.warns(UserWarning), pytest.raises(RuntimeError, match="another state"):
            sampler.step(random=True)

    with pendulums(ray_address="local") as sampler:
        sampler.step()
        ray.shutdown()
        with pytest.raises(RuntimeError, match="shut down"):
            sampler.step()
    assert not ray.is_initialized()


def sweep():
    agent = "reinforce --eval-every 0"
    flags = ["--agents", agent, "--env", "CartPole-v1", "--steps", "3000", "--seeds", "0"]
    flags += ["--sweep", "hidden-sizes=8,8 8"]

    def kill_a_run():
        wait_for(lambda: list(Path("ray").glob("*/checkpoint.pkl")), 300)
        children = psutil.Process().children(recursive=True)
        victims.extend(p for p in children if "ray::_run" in "".join(p.cmdline()))
        for victim in victims:
            victim.kill()

    victims = []
    threading.Thread(target=kill_a_run, daemon=True).start()
    main(["train", "compare", *flags, "--run-dir", "ray", "--ray-address", "local"])
    main(["train", "compare", *flags, "--run-dir", "here"])

    tables = sorted(path.relative_to("here") for path in Path("here").glob("**/*.csv"))
    assert victims and len(tables) == 3
    assert all(Path("ray", name).read_text() == Path("here", name).read_text() for name in tables)


if __name__ == "__main__":
    assert len(Path("/proc/net/route").read_text().splitlines()) <= 1, (
        "use benchmarks/speed/loopback.py"
    )
    globals()[sys.argv[1]]()
