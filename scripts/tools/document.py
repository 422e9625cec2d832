"""Ship finished studies' numbers in findings/, and renew the manual's figures and results."""

import argparse
import sys
from pathlib import Path

from commoncause.config.schema import FiguresConfig
from commoncause.core import storage
from commoncause.core.errors import UserError
from commoncause.questions import showing
from commoncause.questions.registry import built_in
from commoncause.results.style import save
from tools import findings, manual

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("studies", type=Path, nargs="*", help="overlays that have been run")
parser.add_argument("--results", type=Path, default="results", help="default: %(default)s")
arguments = parser.parse_args()

try:
    for study in arguments.studies:
        config = findings.config_of(study)
        analysis = arguments.results / config.study / "analysis"
        findings.ship(config, analysis, manual.FINDINGS / config.study)
    for path in sorted(manual.FINDINGS.glob("*/*.nc")):
        if entry := built_in().get(path.stem):
            save(showing.draw(entry, storage.read(path), FiguresConfig()), [manual.image_of(path)])
    for page in manual.PAGES:
        page.write_text(manual.refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")
except (UserError, OSError) as error:
    sys.exit(f"error: {error}")
