"""What the jobs after training ask of a cluster, beyond their libraries. A retry doubles it."""

from commoncause.config.schema import Config


def seed_megabytes(config: Config) -> float:
    """Of a job that runs the models, torch included."""
    model, process, length = config.model, config.process, _probe_length(config)
    activations = config.probe.sequences * length * model.layers * model.width
    logits = config.probe.sequences * process.vocabulary * process.children**3
    return 700 + activations / 2e4 + logits / 2e3 + length**2 * model.heads * model.layers / 1e4


def seed_minutes(config: Config) -> float:
    tokens = _cells(config) / len(config.seeds) * config.probe.sequences * _probe_length(config)
    return tokens * config.model.layers * config.model.width * _probe_length(config) / 1e9


def pooled_megabytes(config: Config) -> float:
    curves = len(config.seeds) * len(config.held_out_sets) * config.training.steps
    analyses = _cells(config) * (config.probe.sequences + config.model.width**2 + 500)
    return (analyses + curves / config.validation.every) / 2e3


def bootstrap_megabytes(config: Config) -> float:
    return config.bootstrap.resamples * config.process.vocabulary / 2e3


def bootstrap_minutes(config: Config) -> float:
    return _cells(config) * config.bootstrap.resamples / 1e7


def _probe_length(config: Config) -> int:
    return config.probe_triplets * (config.process.children + 2)


def _cells(config: Config) -> int:
    """Pairs of a model and a context."""
    return len(config.seeds) * len(config.held_out_sets) * len(config.process.contexts)
