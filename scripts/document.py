"""Ship finished studies' numbers in findings/, and renew the manual's figures and results."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from commoncause import findings, storage
from commoncause.catalogue import FIGURES
from commoncause.config import reading
from commoncause.errors import UserError
from commoncause.figures.style import save
from commoncause.layout import ROOT
from commoncause.report import manual

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("studies", type=Path, nargs="*", help="overlays that have been run")
parser.add_argument("--results", type=Path, default="results", help="default: %(default)s")
arguments = parser.parse_args()

try:
    for study in arguments.studies:
        config = reading.load([ROOT / "config.yaml", study])
        analysis = arguments.results / config.study / "analysis"
        findings.ship(config, analysis, manual.FINDINGS / config.study)
    for path in sorted(manual.FINDINGS.glob("*/*.nc")):
        if path.stem in FIGURES:
            draw = import_module(f"commoncause.figures.{path.stem}").draw
            save(draw(storage.read(path)), [manual.image_of(path)])
    for page in manual.PAGES:
        page.write_text(manual.refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")
except (UserError, OSError) as error:
    sys.exit(f"error: {error}")
