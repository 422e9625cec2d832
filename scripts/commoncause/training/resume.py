"""A run's state on disk, so that it carries on after any interruption."""

import io
import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from commoncause.core.files import atomic
from commoncause.training.fingerprint import same_fingerprint
from commoncause.training.selection import Scored
from commoncause.training.state import State

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ResumeFile:
    """A zip of arrays, whose checksums reveal damage. It is replaced whole or not at all."""

    path: Path
    owner: str  # names the recipe and the run
    fingerprint: dict[str, Any]  # of the code that is training

    def save(self, state: State) -> None:
        notes = {
            "owner": self.owner,
            "fingerprint": self.fingerprint,
            "step": state.step,
            "losses": state.losses,
            "machines": state.machines,
            "best": {name: kept.step for name, kept in state.best.items()},
            "snapshots": list(state.snapshots),
        }
        arrays: dict[str, Any] = {"weights": state.weights, "m": state.m, "v": state.v}
        arrays |= state.snapshots
        for name, kept in state.best.items():
            arrays |= {name: kept.weights, f"{name}_scores": kept.scores}
        with atomic(self.path) as scratch, scratch.open("wb") as file:
            np.savez(file, notes=json.dumps(notes), curve=state.curve, **arrays)

    def load(self) -> State | None:
        """The saved state, if there is one that this run can continue."""
        if not self.path.exists():
            return None
        data = self.path.read_bytes()  # an error here is the disk's, and no reason to start again
        try:
            notes, state = _parse(data)
        except Exception:  # a parser fed damaged bytes can raise nearly anything
            return self._set_aside("is damaged")
        if notes["owner"] != self.owner:
            return self._set_aside("belongs to another run")
        if not same_fingerprint(notes["fingerprint"], self.fingerprint):
            return self._set_aside("predates a change to what training computes")
        return state

    def _set_aside(self, reason: str) -> Any:
        aside = self.path.replace(self.path.with_suffix(".set-aside"))
        log.warning("warning: %s %s; kept as %s, starting again", self.path, reason, aside.name)


def _parse(data: bytes) -> tuple[dict[str, Any], State]:
    saved = dict(np.load(io.BytesIO(data)))
    notes = json.loads(str(saved["notes"]))
    best = {k: Scored(step, saved[k], saved[f"{k}_scores"]) for k, step in notes["best"].items()}
    return notes, State(
        weights=saved["weights"],
        m=saved["m"],
        v=saved["v"],
        step=notes["step"],
        losses=notes["losses"],
        curve=saved["curve"].tolist(),
        best=best,
        snapshots={name: saved[name] for name in notes["snapshots"]},
        machines=notes["machines"],
    )
