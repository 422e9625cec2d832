"""Time training steps beside those of another checkout, in turns, by processor time."""

import argparse
import hashlib
import importlib
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median
from typing import Any

SCRIPTS = Path(__file__).resolve().parents[1]
CONTEXTS = [0.7, 0.8, 0.9, 0.65, 0.75, 0.85, 0.95, 0.65, 0.75]
# Spelt out, in keys that every version reads, since the other checkout's files may differ.
SIZES: dict[str, dict[str, Any]] = {
    "small": {"process": {"contexts": CONTEXTS, "triplets": 4}, "training": {"batch_size": 192}},
    "quick": {},
    "paper": {"process": {"triplets": 60, "sampling": "stratified"}},
}
TURN_SECONDS = 0.2


def serve(size: str) -> None:
    """Takes a turn for each line of input, with whichever version is on the path."""
    from commoncause.config.schema import Recipe
    from commoncause.training.loop import Trainer

    try:
        choice = importlib.import_module("commoncause.training.engines.choice")
    except ModuleNotFoundError:
        choice = importlib.import_module("commoncause.training.choice")
    recipe = Recipe(**SIZES[size])
    trainer = Trainer(recipe, (0,), 0, choice.choose_engine(recipe, "fused")[0])
    state = trainer.initial_state()
    draw = getattr(trainer, "batches", lambda steps: list(map(trainer.batch, steps)))
    arrays = (x.astype("<i2").tobytes() for batch in draw(range(1, 11)) for x in batch)
    batches = hashlib.sha256(b"".join(arrays)).hexdigest()
    for _ in sys.stdin:
        first, started = state.step, time.process_time()
        while (stepped := time.process_time()) < started + TURN_SECONDS:
            trainer.descend(state, state.step + trainer.bulk)
        for step in range(first, state.step, trainer.bulk):
            draw(range(step, step + trainer.bulk))
        seconds = {"step": stepped - started, "sampler": time.process_time() - stepped}
        turn = {part: x / (state.step - first) for part, x in seconds.items()}
        print(json.dumps(turn | {"batches": batches}), flush=True)


def race(size: str, other: Path, rounds: int) -> list[list[dict[str, Any]]]:
    """Turns by [round][this checkout, the other], after one to warm up."""
    with ExitStack() as stack:
        workers = [
            stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-P", __file__, str(other), "--serve", size],
                    env=os.environ | {"PYTHONPATH": str(scripts), "OMP_NUM_THREADS": "1"},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    bufsize=0,
                )
            )
            for scripts in (SCRIPTS, other / "scripts")
        ]
        return [[_turn(worker) for worker in workers] for _ in range(1 + rounds)][1:]


def _turn(worker: Any) -> dict[str, Any]:
    with suppress(BrokenPipeError):
        worker.stdin.write(b"\n")
    return json.loads(worker.stdout.readline() or sys.exit("error: a checkout failed to train"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="the root of the other checkout")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--rounds", type=int, default=15, help="default: %(default)s")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        return serve(arguments.serve)
    if not (arguments.checkout / "scripts" / "commoncause").is_dir():
        parser.error(f"{arguments.checkout} is not a checkout of commoncause")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if hasattr(os, "sched_setaffinity"):  # the workers inherit it, and so share one core
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    print("size,part,ms_here,ms_there,times_as_fast,same_batches")
    for size in arguments.sizes:
        turns = race(size, arguments.checkout, arguments.rounds)
        same = len({each["batches"] for each in turns[0]}) == 1
        for part in ("step", "sampler"):
            here, there = (1e3 * median(each[i][part] for each in turns) for i in (0, 1))
            ratio = median(b[part] / a[part] for a, b in turns)
            print(f"{size},{part},{here:.3g},{there:.3g},{ratio:.2f},{same}", flush=True)


if __name__ == "__main__":
    main()
