"""The memory and time that each rule's jobs ask of a cluster."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from commoncause.config.schema import Config
from commoncause.training.cost import step_flop

SEEDS_IN_A_JOB = 5  # at most


class Request(NamedTuple):
    megabytes: float
    minutes: float


def request(rule: str, cells: Sequence[Config]) -> Request:
    """For a job on these cells."""

    def most(amount: Callable[[Config], float]) -> float:
        return max(map(amount, cells))

    pooled = 500 + sum(map(_pooled_megabytes, cells))
    match rule:
        case "train":
            return Request(most(_training_megabytes), most(_training_minutes))
        case "validation_data":
            return Request(500 + most(lambda x: x.validation.sequences * x.process.length / 2e4), 5)
        case "probe_data":
            return Request(500 + most(lambda x: x.probe.sequences * x.process.vocabulary / 1e3), 5)
        case "analyze" | "explore":
            return Request(most(_seed_megabytes), 5 + SEEDS_IN_A_JOB * most(_seed_minutes))
        case "trial":
            return Request(most(_seed_megabytes), 5 + sum(map(_seed_minutes, cells)))
        case "figure_numbers":
            minutes = sum(_contexts(x) * x.bootstrap.resamples / 1e7 for x in cells)
            return Request(pooled + most(_bootstrap_megabytes), 5 + minutes)
        case "time_engines":
            return Request(4000, 30)
    return Request(pooled, 5 + sum(map(_models, cells)) / 500)


def grown(first: float, attempt: int) -> int:
    """A retry doubles it."""
    return int(first + 1) * 2 ** (attempt - 1)


def _training_minutes(config: Config) -> float:
    """At a third of the measured speeds. A retry resumes."""
    flop_per_second = 5e9 if config.engine == "torch" else 4e10
    return 10 + config.training.steps * step_flop(config) / flop_per_second / 60


def _training_megabytes(config: Config) -> float:
    """The libraries, the data, the Bayes table and attention."""
    process, model = config.process, config.model
    tokens = (config.validation.sequences + config.training.batch_size) * process.length
    table = len(process.contexts) * 3 ** (process.children + 1) * process.vocabulary
    attention = model.layers * model.heads * process.length**2 * config.threads
    return 1000 + (80 * tokens + 40 * table + 8 * attention) / 1e6


def _seed_megabytes(config: Config) -> float:
    """Of a job that runs the models, torch included."""
    model, process, length = config.model, config.process, _probe_length(config)
    activations = config.probe.sequences * length * model.layers * model.width
    logits = config.probe.sequences * process.vocabulary * process.children**3
    return 700 + activations / 2e4 + logits / 2e3 + length**2 * model.heads * model.layers / 1e4


def _seed_minutes(config: Config) -> float:
    tokens = _contexts(config) / len(config.seeds) * config.probe.sequences * _probe_length(config)
    return tokens * config.model.layers * config.model.width * _probe_length(config) / 1e9


def _pooled_megabytes(config: Config) -> float:
    analyses = _contexts(config) * (config.probe.sequences + config.model.width**2 + 500)
    return (analyses + _models(config) * config.training.steps / config.validation.every) / 2e3


def _bootstrap_megabytes(config: Config) -> float:
    return config.bootstrap.resamples * (config.process.vocabulary / 2e3 + len(config.seeds) / 2e4)


def _probe_length(config: Config) -> int:
    return config.probe_triplets * (config.process.children + 2)


def _models(config: Config) -> int:
    return len(config.seeds) * len(config.held_out_sets)


def _contexts(config: Config) -> int:
    """Pairs of a model and a context."""
    return _models(config) * len(config.process.contexts)
