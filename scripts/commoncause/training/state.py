"""All that a run carries from one step to the next."""

from dataclasses import dataclass, field
from typing import Any

from commoncause.core.arrays import Array
from commoncause.training.selection import Scored


@dataclass
class State:
    weights: Array
    m: Array  # AdamW's running means
    v: Array
    step: int = 0
    losses: list[float] = field(default_factory=list)  # since the curve's last row
    curve: list[list[float]] = field(default_factory=list)
    best: dict[str, Scored] = field(default_factory=dict)
    snapshots: dict[str, Array] = field(default_factory=dict)  # weights, by step0, step100, ...
    machines: list[dict[str, Any]] = field(default_factory=list)
