"""Inputs that make Snakemake rerun a job when file times alone would not."""

import uuid
from pathlib import Path

from commoncause.files import atomic
from commoncause.layout import PACKAGE, ROOT

FOLDER = Path(".snakemake")
SOURCE_SUFFIXES = (".py", ".html", ".css", ".js")


def copy_of(source: str | Path) -> str:
    """What a rule lists as its input in place of a source file."""
    base = PACKAGE.parent if Path(source).is_relative_to(PACKAGE) else ROOT / "scripts"
    return str(FOLDER / "code" / Path(source).relative_to(base))


def copy_sources() -> None:
    """A copy is new exactly when its content is. A source put back from a backup looks old."""
    for source in [*PACKAGE.rglob("*"), *ROOT.glob("scripts/*.py")]:
        if source.suffix in SOURCE_SUFFIXES and source.is_file():
            _write_if_new(Path(copy_of(source)), source.read_bytes())


def token_file(study: Path) -> Path:
    return FOLDER / "studies" / study.name


def claim(study: Path, dry_run: bool) -> None:
    """Renew the study's token, unless its results carry the same one.

    Snakemake records in its own folder which settings made each file. Results that were copied in,
    or have outlived that folder, lack the record and might be stale. A new token remakes them.
    """
    ours, theirs = token_file(study), study / ".token"
    if not (ours.exists() and theirs.exists() and ours.read_bytes() == theirs.read_bytes()):
        _write_if_new(ours, uuid.uuid4().hex.encode())
        if not dry_run:
            _write_if_new(theirs, ours.read_bytes())


def _write_if_new(path: Path, data: bytes) -> None:
    if not path.exists() or path.read_bytes() != data:
        with atomic(path) as scratch:
            scratch.write_bytes(data)
