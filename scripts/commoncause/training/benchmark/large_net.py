"""What a large net costs: the sampler's share of a step, and a training job's memory."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from math import prod
from typing import Any

import numpy as np

from commoncause.config.schema import Recipe
from commoncause.core import provenance
from commoncause.training.benchmark.contender import peak_megabytes
from commoncause.training.engines.choice import choose_engine
from commoncause.training.loop import Trainer

SIZES = {"binary": [2] * 12, "a million outcomes": [3, 3, 3, 4] * 3}
PARENTS = 3


def net(sizes: list[int]) -> dict[str, Any]:
    """Random tables. Each variable has three of the earlier ones as parents, if there are three."""
    random, described = np.random.default_rng(0), {}
    for v, k in enumerate(sizes):
        parents = sorted(random.permutation(v)[:PARENTS])
        described[f"V{v}"] = {
            "states": list(range(k)),
            "parents": [f"V{x}" for x in parents],
            "table": random.dirichlet(np.ones(k), prod(sizes[x] for x in parents)).tolist(),
        }
    return described


def rows(plain: Recipe, rounds: int = 41) -> list[dict[str, Any]]:
    """Each in a process of its own, so that its peak memory is its own too."""
    found = []
    for name, sizes in SIZES.items():
        settings = plain.model_dump()
        settings["process"] |= {"net": net(sizes), "hide_after": ["V10", "V11"]}
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as worker:
            measured = worker.submit(_measure, Recipe(**settings), rounds).result()
        size = {"net": name, "variables": len(sizes), "outcomes": prod(sizes)}
        found.append(size | measured | {"cpu": provenance.cpu()})
    return found


def _measure(recipe: Recipe, rounds: int) -> dict[str, float]:
    """Sampling and whole steps take turns, in processor time. The run validates, as a job does."""
    trainer = Trainer(recipe, (0,), 0, choose_engine(recipe, "fused")[0])
    state, seconds = trainer.start(), []
    for step in range(1, rounds + 1):
        started = time.process_time()
        trainer.batches(range(step, step + 1))
        sampled = time.process_time()
        trainer.descend(state, step)
        seconds.append((sampled - started, time.process_time() - sampled))
    sampling, whole = np.transpose(seconds)
    return {
        "ms_per_step": 1e3 * np.median(whole),
        "share_sampling": np.median(sampling / whole),
        "peak_memory_mb": peak_megabytes(),
    }
