"""Where the library and the workflow lie, in a checkout or in an installed wheel."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# The wheel turns the checkout inside out: there the library holds the workflow.
ROOT = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parents[1]
SNAKEFILE = str(ROOT / "Snakefile")


def studies() -> dict[str, Path]:
    """The shipped overlays on config.yaml, by name."""
    return {path.stem: path for path in sorted(ROOT.glob("studies/*.yaml"))}


def profiles() -> dict[str, Path]:
    """The shipped profiles, by name. Snakemake applies `default` unasked."""
    folders = sorted(path.parent for path in ROOT.glob("profiles/*/*.yaml"))
    return {path.name: path for path in folders if path.name != "default"}
