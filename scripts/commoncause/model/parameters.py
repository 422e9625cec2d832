"""The parameters' names, shapes and initial values, and their packing into one flat vector."""

from math import prod
from typing import Any

import numpy as np

from commoncause.config.schema import ModelConfig
from commoncause.core.arrays import Array
from commoncause.core.streams import Purpose, Stream

LAYER_NORM_EPS = 1e-5
GPT_STD = 0.02
POSITIONS = "pos_embed.W_pos"  # a parameter only if they are learned
FINAL_NORM = {"layer": ("w", "b"), "rms": ("w",), "none": ()}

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
        self.slices = {}
        for key, shape in shapes.items():
            self.slices[key] = slice(self.size, self.size + prod(shape))
            self.size += prod(shape)

    def unpack(self, flat: Any) -> dict[str, Any]:
        """Views into a numpy or torch vector."""
        return {key: flat[part].reshape(self.shapes[key]) for key, part in self.slices.items()}

    def pack(self, arrays: dict[str, Array]) -> Array:
        return np.concatenate([arrays[key].ravel() for key in self.shapes], dtype=np.float32)


class Parameters(Packing):
    """The plain weights: what the forward pass reads, with nothing tied or shared."""

    def __init__(self, config: ModelConfig, vocabulary: int) -> None:
        self.config, self.vocabulary = config, vocabulary
        self.dims: dict[str, tuple[str, ...]] = {
            "embed.W_E": ("token", "d_model"),
            **({POSITIONS: ("position", "d_model")} if config.positions == "learned" else {}),
            **{f"blocks.{n}.{key}": d for n in range(config.layers) for key, d in BLOCK.items()},
            **{f"ln_final.{name}": ("d_model",) for name in FINAL_NORM[config.final_norm]},
            "unembed.W_U": ("d_model", "token"),
            "unembed.b_U": ("token",),
        }
        size = {
            "token": vocabulary,
            "position": config.max_positions,
            "d_model": config.width,
            "head": config.heads,
            "d_head": config.head_width,
            "d_mlp": config.mlp_width,
        }
        super().__init__({key: tuple(size[d] for d in dims) for key, dims in self.dims.items()})

    def initial(self, seed: int) -> Array:
        """Drawn here so that every engine starts alike. `Trainable` then ties or scales them."""
        stream = Stream(Purpose.INITIALISATION, seed)
        # A stream apart, so that learned positions change no other weight.
        streams = {POSITIONS: Stream(Purpose.INITIALISATION, seed, 1)}
        return self.pack({key: self._draw(key, streams.get(key, stream)) for key in self.shapes})

    def _draw(self, key: str, stream: Stream) -> Array:
        name, shape = key.rsplit(".", 1)[1], self.shapes[key]
        if name in ("w", "b"):
            return np.full(shape, float(name == "w"))
        if self.config.init == "gpt":
            return GPT_STD * stream.normal(*shape) if is_matrix(key) else np.zeros(shape)
        if name in ("W_E", "W_pos"):  # from here on, PyTorch's default distributions
            return stream.normal(*shape)
        fan_in = self.config.mlp_width if name.endswith("_out") else self.config.width
        return (2 * stream.uniform(*shape) - 1) / np.sqrt(fan_in)


def is_matrix(key: str) -> bool:
    """By name, since the heads' biases have two dimensions too."""
    return ".W_" in key
