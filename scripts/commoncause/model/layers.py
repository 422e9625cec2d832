"""The transformer's parts. Each passes its named activations through `tap`, to read or replace."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from commoncause.model.parameters import LAYER_NORM_EPS

Tap = Callable[[str, Tensor], Tensor]


def no_tap(name: str, activation: Tensor) -> Tensor:
    """With this tap nobody is looking, so the parts use torch's fused operations."""
    return activation


class Part(nn.Module):
    """Owns the parameters whose keys lie directly under its name."""

    def __init__(self, name: str, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.name = name
        for key, weight in weights.items():
            owner, leaf = key.rsplit(".", 1)
            if owner == name:
                self.register_parameter(leaf, nn.Parameter(weight))


class Embed(Part):
    W_E: Tensor

    def forward(self, tokens: Tensor) -> Tensor:
        return F.embedding(tokens, self.W_E)


class Unembed(Part):
    W_U: Tensor
    b_U: Tensor

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.W_U.T, self.b_U)


class LayerNorm(Part):
    w: Tensor
    b: Tensor

    def forward(self, x: Tensor, tap: Tap) -> Tensor:
        if tap is no_tap:
            return F.layer_norm(x, self.w.shape, self.w, self.b, LAYER_NORM_EPS)
        x = x - x.mean(-1, keepdim=True)
        sigma = (x.square().mean(-1, keepdim=True) + LAYER_NORM_EPS).sqrt()
        x = x / tap(f"{self.name}.hook_scale", sigma)
        return tap(f"{self.name}.hook_normalized", x) * self.w + self.b


class Attention(Part):
    W_Q: Tensor
    W_K: Tensor
    W_V: Tensor
    W_O: Tensor
    b_Q: Tensor
    b_K: Tensor
    b_V: Tensor
    b_O: Tensor

    def forward(self, x: Tensor, mask: Tensor, tap: Tap) -> Tensor:
        """`mask` is added to each key's scores: -inf if it is hidden, else 0."""

        def project(hook: str, W: Tensor, b: Tensor) -> Tensor:
            y = F.linear(x, W.transpose(1, 2).flatten(0, 1), b.flatten()).unflatten(-1, b.shape)
            return tap(f"{self.name}.{hook}", y).transpose(1, 2)  # [batch, head, position, d_head]

        q = project("hook_q", self.W_Q, self.b_Q)
        k = project("hook_k", self.W_K, self.b_K)
        v = project("hook_v", self.W_V, self.b_V)
        if tap is no_tap:
            z = attend(q, k, v, mask)
        else:
            scores = q * q.shape[-1] ** -0.5 @ k.mT + _causal(mask)
            scores = tap(f"{self.name}.hook_attn_scores", scores)
            z = tap(f"{self.name}.hook_pattern", torch.softmax(scores, -1)) @ v
        z = tap(f"{self.name}.hook_z", z.transpose(1, 2))
        return F.linear(z.flatten(2), self.W_O.flatten(0, 1).T, self.b_O)


def attend(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, _causal(mask))


def _causal(mask: Tensor) -> Tensor:
    length = mask.shape[-1]
    return mask + mask.new_full((length, length), -torch.inf).triu(1)


class MLP(Part):
    W_in: Tensor
    b_in: Tensor
    W_out: Tensor
    b_out: Tensor

    def forward(self, x: Tensor, tap: Tap) -> Tensor:
        pre = tap(f"{self.name}.hook_pre", F.linear(x, self.W_in.T, self.b_in))
        return F.linear(tap(f"{self.name}.hook_post", F.gelu(pre)), self.W_out.T, self.b_out)


class Block(Part):
    def __init__(self, name: str, weights: dict[str, Tensor]) -> None:
        super().__init__(name, weights)
        self.ln1 = LayerNorm(f"{name}.ln1", weights)
        self.attn = Attention(f"{name}.attn", weights)
        self.ln2 = LayerNorm(f"{name}.ln2", weights)
        self.mlp = MLP(f"{name}.mlp", weights)

    def forward(self, h: Tensor, mask: Tensor, tap: Tap) -> Tensor:
        h = tap(f"{self.name}.hook_resid_pre", h)
        a = tap(f"{self.name}.hook_attn_out", self.attn(self.ln1(h, tap), mask, tap))
        # hook_skip is the residual as the addition sees it; the attention has read it already.
        h = tap(f"{self.name}.hook_resid_mid", tap(f"{self.name}.hook_skip", h) + a)
        f = tap(f"{self.name}.hook_mlp_out", self.mlp(self.ln2(h, tap), tap))
        return tap(f"{self.name}.hook_resid_post", h + f)
