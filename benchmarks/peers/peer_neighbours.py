"""The other side of `neighbours.py`: exact searches in faiss and in PyTorch."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import faiss
import torch

sys.path.append(str(Path(__file__).parents[1] / "speed"))
from neighbours import NEIGHBOURS, search_data
from workloads import serve


def searcher(name: str) -> Callable[[], Any]:
    library, size, count = name.split("/")
    keys, queries = search_data(int(size))
    if library == "faiss":
        index = faiss.IndexFlatL2(int(size))
        index.add(keys)
        return functools.partial(index.search, queries[: int(count)], NEIGHBOURS)
    columns, probes = torch.tensor(keys.T.copy()), torch.tensor(queries[: int(count)])
    lengths = columns.square().sum(0)
    return lambda: torch.addmm(lengths, probes, columns, alpha=-2).topk(
        NEIGHBOURS, largest=False, sorted=False
    )


if __name__ == "__main__":
    serve(searcher)
