"""The parameters' names, shapes and initial values, and their packing into one flat vector."""

from math import prod
from typing import Any

import numpy as np

from commoncause.config.schema import ModelConfig
from commoncause.core.arrays import Array
from commoncause.core.streams import Purpose, Stream

LAYER_NORM_EPS = 1e-5

# Keys and dimensions follow TransformerLens.
BLOCK = {
    "ln1.w": ("d_model",),
    "ln1.b": ("d_model",),
    "attn.W_Q": ("head", "d_model", "d_head"),
    "attn.b_Q": ("head", "d_head"),
    "attn.W_K": ("head", "d_model", "d_head"),
    "attn.b_K": ("head", "d_head"),
    "attn.W_V": ("head", "d_model", "d_head"),
    "attn.b_V": ("head", "d_head"),
    "attn.W_O": ("head", "d_head", "d_model"),
    "attn.b_O": ("d_model",),
    "ln2.w": ("d_model",),
    "ln2.b": ("d_model",),
    "mlp.W_in": ("d_model", "d_mlp"),
    "mlp.b_in": ("d_mlp",),
    "mlp.W_out": ("d_mlp", "d_model"),
    "mlp.b_out": ("d_model",),
}


class Packing:
    """Named arrays laid end to end in one flat vector."""

    def __init__(self, shapes: dict[str, tuple[int, ...]]) -> None:
        self.shapes = shapes
        self.size = 0
        self._slices = {}
        for key, shape in shapes.items():
            self._slices[key] = slice(self.size, self.size + prod(shape))
            self.size += prod(shape)

    def unpack(self, flat: Any) -> dict[str, Any]:
        """Views into a numpy or torch vector."""
        return {key: flat[part].reshape(self.shapes[key]) for key, part in self._slices.items()}

    def pack(self, arrays: dict[str, Array]) -> Array:
        return np.concatenate([arrays[key].ravel() for key in self.shapes], dtype=np.float32)


class Parameters(Packing):
    def __init__(self, config: ModelConfig, vocabulary: int) -> None:
        self.config, self.vocabulary = config, vocabulary
        self.dims: dict[str, tuple[str, ...]] = {
            "embed.W_E": ("token", "d_model"),
            **{f"blocks.{n}.{key}": d for n in range(config.layers) for key, d in BLOCK.items()},
            "ln_final.w": ("d_model",),
            "ln_final.b": ("d_model",),
            "unembed.W_U": ("d_model", "token"),
            "unembed.b_U": ("token",),
        }
        size = {
            "token": vocabulary,
            "d_model": config.width,
            "head": config.heads,
            "d_head": config.head_width,
            "d_mlp": config.mlp_width,
        }
        super().__init__({key: tuple(size[d] for d in dims) for key, dims in self.dims.items()})

    def initial(self, seed: int) -> Array:
        """PyTorch's default distributions, drawn here so that every engine starts alike."""
        stream = Stream(Purpose.INITIALISATION, seed)
        arrays = {}
        for key, shape in self.shapes.items():
            name = key.rsplit(".", 1)[1]
            if name == "W_E":
                arrays[key] = stream.normal(*shape)
            elif name in ("w", "b"):
                arrays[key] = np.full(shape, float(name == "w"))
            else:
                fan_in = self.config.mlp_width if name.endswith("_out") else self.config.width
                arrays[key] = (2 * stream.uniform(*shape) - 1) / np.sqrt(fan_in)
        return self.pack(arrays)


def sinusoids(positions: int, width: int) -> Array:
    """Sines on even features and cosines on odd ones, [position, d_model]."""
    feature = np.arange(width)
    angle = np.arange(positions)[:, None] / 10_000 ** (2 * (feature // 2) / width)
    return np.where(feature % 2 == 0, np.sin(angle), np.cos(angle))
