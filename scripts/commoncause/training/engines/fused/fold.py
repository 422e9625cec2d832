"""The same function with fewer operations, and the chain rule back to the real parameters.

- Every reader of the residual centres it first, so the kernel keeps it in an orthonormal basis B
  of the centred subspace: one feature fewer, and no mean to subtract. A final norm that does not
  centre is the exception: then the residual's basis C is B and the direction of the mean.
- Each LayerNorm's gain and bias go into the maps that read it.
- W_Q W_K' and W_V W_O become one matrix each. Key biases shift all scores alike, and drop out.

An affine map is one matrix here, whose last row is the bias.
"""

import math

import numpy as np

from commoncause.core.arrays import Array
from commoncause.model.parameters import POSITIONS, Packing, Parameters
from commoncause.model.positions import fixed_positions


def centred_basis(width: int) -> Array:
    """Helmert's contrasts, [width, width - 1]."""
    k = np.arange(1, width)
    row = np.arange(width)[:, None]
    return ((row < k) - k * (row == k)) / np.sqrt(k * (k + 1))


def aligned(*shape: int) -> Array:
    """Float32 zeros that start on a cache line, as the kernel's vectors must."""
    size = 4 * math.prod(shape)
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(np.float32).reshape(shape)


class Folding:
    """`fold` remembers what `unfold` needs, like a forward pass and its backward pass."""

    def __init__(self, parameters: Parameters, lanes: int) -> None:
        config, vocabulary = parameters.config, parameters.vocabulary
        self.config, self.layers, self.lanes = config, config.layers, lanes
        self.B = self.C = centred_basis(config.width)
        if config.final_norm != "layer":
            self.C = np.column_stack([self.B, np.full(config.width, config.width**-0.5)])
        self.scale = np.log2(np.e) / np.sqrt(config.head_width)
        D, R, H, M = self.B.shape[1], self.C.shape[1], config.heads, config.mlp_width

        shapes: dict[str, tuple[int, ...]] = {"embed": (vocabulary, R)}
        for n in range(config.layers):
            shapes |= {f"query{n}": (H, D + 1, D), f"value{n}": (H, D + 1, R)}
            shapes |= {f"mlp_in{n}": (D + 1, M), f"mlp_out{n}": (M + 1, R)}
        packing = Packing(shapes | {"unembed": (R + 1, vocabulary), "zero": ()})

        # For each float of the kernel's struct (layout.h), the folded number that it holds.
        embed, *maps, zero = packing.unpack(np.arange(packing.size)).values()
        parts = [self._rows(embed, int(zero))]
        for A in (A for stack in maps for A in stack.reshape(-1, *stack.shape[-2:])):
            parts += [self._rows(A[:-1].T, int(zero)), A[-1].repeat(lanes)]
        self._source = np.concatenate([part.ravel() for part in parts])
        self.size = len(self._source)

        # Buffers and their named views, made once: this runs at every step.
        self._w, self._dw = np.zeros((2, parameters.size))
        self._f, self._df = np.zeros((2, packing.size))
        self.w, self.dw = parameters.unpack(self._w), parameters.unpack(self._dw)
        self.f, self.df = packing.unpack(self._f), packing.unpack(self._df)
        self._struct = aligned(self.size)
        self._saved: dict[str, Array] = {}
        self._positions: dict[int, Array] = {}  # by length
        self._learned, self._row_size = POSITIONS in self.w, R + -R % lanes

    def gradient_size(self, length: int) -> int:
        """The floats of the kernel's Gradient: the struct, then a row for each learned position."""
        return self.size + self._learned * length * self._row_size

    def positions(self, length: int) -> Array:
        """The rows that the kernel adds to the embeddings, for the last weights folded."""
        R = self.C.shape[1]
        if length not in self._positions:
            self._positions[length] = aligned(length, self._row_size)
            self._positions[length][:, :R] = fixed_positions(self.config, length) @ self.C
        if self._learned:
            self._positions[length][:, :R] = self.w[POSITIONS][:length] @ self.C
        return self._positions[length]

    def fold(self, weights: Array) -> Array:
        """The kernel's struct for these weights. It is overwritten by the next call."""
        self._w[:] = weights
        w, f, C = self.w, self.f, self.C
        f["embed"][:] = w["embed.W_E"] @ C
        for n in range(self.layers):
            attn, mlp = f"blocks.{n}.attn.", f"blocks.{n}.mlp."
            self._norm(f"blocks.{n}.ln1")
            Q, K, V = (self._read(f"blocks.{n}.ln1", attn, x) for x in "QKV")
            f[f"query{n}"][:] = self.scale * Q @ K[:, :-1].mT
            f[f"value{n}"][:] = V @ w[attn + "W_O"] @ C
            f[f"value{n}"][0, -1] += w[attn + "b_O"] @ C
            self._norm(f"blocks.{n}.ln2")
            f[f"mlp_in{n}"][:] = self._read(f"blocks.{n}.ln2", mlp, "in")
            f[f"mlp_out{n}"][:-1] = w[mlp + "W_out"] @ C
            f[f"mlp_out{n}"][-1] = w[mlp + "b_out"] @ C
        self._norm("ln_final")
        f["unembed"][:] = self._read("ln_final", "unembed.", "U")
        self._struct[:] = self._f[self._source]
        return self._struct

    def unfold(self, gradient: Array) -> Array:
        """From the kernel's gradient to that of the last weights folded."""
        self._df[:] = np.bincount(self._source, gradient[: self.size], len(self._df))
        self._dw[:] = 0
        w, dw, df, C = self.w, self.dw, self.df, self.C
        dw["embed.W_E"][:] = df["embed"] @ C.T
        if self._learned:
            rows = gradient[self.size :].reshape(-1, self._row_size)
            dw[POSITIONS][: len(rows)] = rows[:, : C.shape[1]] @ C.T
        for n in range(self.layers):
            attn, mlp = f"blocks.{n}.attn.", f"blocks.{n}.mlp."
            Q, K, V = (self._saved[attn + x] for x in "QKV")
            dquery, dvalue = self.scale * df[f"query{n}"], df[f"value{n}"] @ C.T
            dw[attn + "W_O"][:] = V.mT @ dvalue
            dw[attn + "b_O"][:] = dvalue[0, -1]
            dK = np.zeros_like(K)
            dK[:, :-1] = dquery.mT @ Q
            dN = self._read_backward(f"blocks.{n}.ln1", attn, "Q", dquery @ K[:, :-1])
            dN += self._read_backward(f"blocks.{n}.ln1", attn, "K", dK)
            dN += self._read_backward(f"blocks.{n}.ln1", attn, "V", dvalue @ w[attn + "W_O"].mT)
            self._norm_backward(f"blocks.{n}.ln1", dN.sum(axis=0))
            dN = self._read_backward(f"blocks.{n}.ln2", mlp, "in", df[f"mlp_in{n}"])
            self._norm_backward(f"blocks.{n}.ln2", dN)
            dout = df[f"mlp_out{n}"] @ C.T
            dw[mlp + "W_out"][:], dw[mlp + "b_out"][:] = dout[:-1], dout[-1]
        dN = self._read_backward("ln_final", "unembed.", "U", df["unembed"])
        self._norm_backward("ln_final", dN)
        return self._dw.astype(np.float32)

    def _norm(self, norm: str) -> None:
        """The affine map N from the kernel's normed residual to the norm's output.

        A final norm may have no bias, or no gain either.
        """
        gain, bias = self.w.get(norm + ".w", 1), self.w.get(norm + ".b", np.zeros(len(self.B)))
        self._saved[norm] = np.concatenate([self._basis(norm) * gain, bias[None]])

    def _norm_backward(self, norm: str, dN: Array) -> None:
        if norm + ".w" in self.dw:
            self.dw[norm + ".w"][:] = (dN[:-1] * self._basis(norm)).sum(axis=0)
        if norm + ".b" in self.dw:
            self.dw[norm + ".b"][:] = dN[-1]

    def _basis(self, norm: str) -> Array:
        """The features that a norm reads, [feature, d_model]."""
        return (self.C if norm == "ln_final" else self.B).T

    def _read(self, norm: str, part: str, name: str) -> Array:
        """A norm's N, followed by a part's W_name and b_name."""
        A = self._saved[part + name] = self._saved[norm] @ self.w[f"{part}W_{name}"]
        A[..., -1, :] += self.w[f"{part}b_{name}"]
        return A

    def _read_backward(self, norm: str, part: str, name: str, dA: Array) -> Array:
        self.dw[f"{part}W_{name}"][:] = self._saved[norm].T @ dA
        self.dw[f"{part}b_{name}"][:] = dA[..., -1, :]
        return dA @ self.w[f"{part}W_{name}"].mT

    def _rows(self, matrix: Array, fill: int) -> Array:
        """Each row padded to whole vectors."""
        padding = (0, -matrix.shape[1] % self.lanes)
        return np.pad(matrix, ((0, 0), padding), constant_values=fill)
