"""NEC's exact search for the 10 nearest of 100,000 keys, in turns with faiss and with PyTorch."""

import argparse
import functools

import numpy as np
import turns

KEYS, NEIGHBOURS = 100_000, 10


def search_data(size: int) -> list[np.ndarray]:
    """The keys, and 32 queries."""
    return np.split(np.random.default_rng(0).standard_normal((KEYS + 32, size), np.float32), [KEYS])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    options = turns.parse(parser)
    from tfrl.models.episodic import Dictionary

    report = turns.Report("neighbours", options)
    with turns.start_peer("peer_neighbours.py", options) as peer:
        for size in (16, 64):
            keys, queries = search_data(size)
            dictionary = Dictionary(KEYS, size, NEIGHBOURS)
            for number, key in enumerate(keys):
                dictionary.write(str(number).encode(), key, 0.0, 1.0)
            for count in (1, 32):
                call = functools.partial(dictionary.nearest, queries[:count])
                names = [f"{library}/{size}/{count}" for library in ("faiss", "torch")]
                _, own, faiss, torch = turns.compare(names, call, peer, options)
                times = {"tfrl_ms": own, "faiss_ms": faiss, "torch_ms": torch}
                report.add(f"{size}/{count}", key_size=size, queries=count, **times)


if __name__ == "__main__":
    main()
