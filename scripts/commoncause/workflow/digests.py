"""Whether a derived file is current, judged by content alone.

A job leaves, for each file that it writes, a digest of its settings, its code, its inputs and that
file. Whatever changes one of these, and wherever a job is killed, the digest no longer fits. File
times and Snakemake's records play no part: the first go backwards when a file is restored, and
the second count a failed job as finished.
"""

import hashlib
import json
from functools import cache, partial
from pathlib import Path

from commoncause.core.files import atomic
from commoncause.core.installation import PACKAGE, ROOT
from commoncause.core.sources import closure, imported
from commoncause.questions.loading import own_files
from commoncause.questions.registry import Entry
from commoncause.workflow.plan import Plan
from commoncause.workflow.steps import Step

FOLDER = ".digests"  # in each folder of results/, so that a study can be moved with them


class Digests:
    """Reads each file once, so make a new one to see later changes."""

    def __init__(self) -> None:
        self._content = cache(_content)
        self._code = cache(self._code_of)
        self._imported = cache(partial(imported, root=PACKAGE.parent, package=PACKAGE.name))
        self._settled: dict[str, bool] = {}

    def cause(self, step: Step) -> str:
        """Of all that determines the step's outputs. A missing input raises an OSError."""
        code = [self._code(step.script, step.assets), *map(self._entry, step.entries)]
        inputs = {name: list(map(self._content, paths)) for name, paths in step.inputs.items()}
        return _digest(json.dumps([step.settings, code, inputs]).encode())

    def current(self, step: Step) -> bool:
        """Given its inputs as they are. Snakemake reruns what follows any that is remade."""
        try:
            kept = [_note(path).read_bytes() for path in step.outputs]
            cause = self.cause(step)
            return kept == [_seal(cause, self._content(path)) for path in step.outputs]
        except OSError:
            return False

    def settled(self, plan: Plan, path: str) -> bool:
        """Whether this file is current, and so is all that it was made from."""
        if path not in self._settled:
            step = plan.step(path)  # a model has none
            inputs = (x for each in step.inputs.values() for x in each) if step else ()
            self._settled[path] = (self.current(step) if step else Path(path).exists()) and all(
                self.settled(plan, each) for each in inputs
            )
        return self._settled[path]

    def _entry(self, entry: Entry) -> str:
        return self._code(entry.path, (), plugin=None if entry.question else entry)

    def _code_of(self, path: Path, assets: tuple[str, ...], plugin: Entry | None = None) -> str:
        if plugin:  # through commoncause's public names it can reach any of our code
            files = [*own_files(plugin), *sorted(PACKAGE.rglob("*.py"))]
        else:
            files = closure([ROOT / "scripts" / path], self._imported)
        files += [file for pattern in assets for file in PACKAGE.glob(pattern)]
        return _digest(repr(sorted((x.name, self._content(x)) for x in files)).encode())


def record(step: Step, cause: str) -> None:
    """`cause` is from before the work, in case anything changed during it."""
    for path in step.outputs:
        with atomic(_note(path)) as scratch:
            scratch.write_bytes(_seal(cause, _content(path)))


def recorded(folder: Path) -> set[Path]:
    """The files in this folder of results/ that a job has ever written."""
    notes = (folder / FOLDER).rglob("*.sha256")
    return {folder / note.relative_to(folder / FOLDER).with_suffix("") for note in notes}


def _note(path: str) -> Path:
    results, folder, *rest = Path(path).parts
    return Path(results, folder, FOLDER, "/".join(rest) + ".sha256")


def _seal(cause: str, content: str) -> bytes:
    return _digest(f"{cause} {content}".encode()).encode()


def _content(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
