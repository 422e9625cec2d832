"""A GPT-style decoder that knows its process, and so hides its own held-out parents."""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from commoncause.config.schema import HeldOut, ModelConfig
from commoncause.errors import UserError
from commoncause.model.layers import Block, Embed, LayerNorm, Tap, Unembed, no_tap
from commoncause.model.parameters import Parameters, sinusoids
from commoncause.process.masks import hidden_keys
from commoncause.process.nets import Array, Process

Hooks = Mapping[str, Callable[[Tensor], Tensor | None]]


class Transformer(nn.Module):
    """Tokens are [batch, position] or one sequence, and start at a triplet's first token."""

    W_pos: Tensor

    def __init__(
        self, config: ModelConfig, process: Process, held_out: HeldOut, weights: Array
    ) -> None:
        super().__init__()
        self.config, self.process, self.held_out = config, process, held_out
        arrays = Parameters(config, process.vocabulary).unpack(weights)
        named = {key: torch.tensor(array) for key, array in arrays.items()}
        self.embed = Embed("embed", named)
        self.blocks = nn.ModuleList(Block(f"blocks.{n}", named) for n in range(config.layers))
        self.ln_final = LayerNorm("ln_final", named)
        self.unembed = Unembed("unembed", named)
        positions = torch.tensor(sinusoids(config.max_positions, config.width))
        self.register_buffer("W_pos", positions.to(self.embed.W_E.dtype), persistent=False)

    def forward(self, tokens: Any, hidden: Tensor | None = None, tap: Tap = no_tap) -> Tensor:
        """Logits, [batch, position, token]. Training passes its key mask as `hidden`."""
        if hidden is None:
            tokens, hidden = self._prepare(tokens)
        length = tokens.shape[1]
        mask = torch.where(hidden, -torch.inf, 0.0).to(self.W_pos.dtype)[:, None, None, :]

        e = tap("hook_embed", self.embed(tokens))
        h = e + tap("hook_pos_embed", self.W_pos[:length].expand_as(e))
        for block in self.blocks:
            h = block(h, mask, tap)
        return self.unembed(self.ln_final(h, tap))

    def run_with_hooks(self, tokens: Any, hooks: Hooks) -> Tensor:
        """Logits, with each hook called on its activation. A tensor it returns replaces that."""
        self._check_names(hooks)

        def tap(name: str, activation: Tensor) -> Tensor:
            changed = hooks[name](activation) if name in hooks else None
            return activation if changed is None else changed

        return self(tokens, tap=tap)

    def run_with_cache(
        self, tokens: Any, names: Collection[str] | None = None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Logits, and the activations at the named hooks (all by default)."""
        names = [names] if isinstance(names, str) else names
        self._check_names(names or ())
        cache = {}

        def tap(name: str, activation: Tensor) -> Tensor:
            if names is None or name in names:
                cache[name] = activation.detach()
            return activation

        return self(tokens, tap=tap), cache

    @cached_property
    def hook_names(self) -> list[str]:
        return list(self.run_with_cache([1])[1])

    def _check_names(self, names: Collection[str]) -> None:
        for name in names:
            if name not in self.hook_names:
                raise UserError(f"no hook {name!r}; the hooks are {', '.join(self.hook_names)}")

    def _prepare(self, tokens: Any) -> tuple[Tensor, Tensor]:
        """Check the tokens, and find the keys to hide."""
        array = np.atleast_2d(tokens.cpu().numpy() if isinstance(tokens, Tensor) else tokens)
        if array.ndim != 2 or array.size == 0 or array.dtype.kind not in "iu":
            raise UserError(
                f"tokens must be integers, [batch, position]; got {array.dtype} {array.shape}"
            )
        if array.min() < 0 or array.max() >= self.process.vocabulary:
            raise UserError(f"tokens must lie from 0 to {self.process.vocabulary - 1}")
        if array.shape[1] > self.config.max_positions:
            raise UserError(
                f"{array.shape[1]} tokens are more than the {self.config.max_positions} positions"
            )
        hidden = hidden_keys(self.process, array, self.held_out)
        device = self.W_pos.device
        return torch.from_numpy(array.astype(np.int64)).to(device), torch.tensor(hidden).to(device)
