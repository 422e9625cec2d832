"""Publish a study's finished models: give it studies/paper.yaml and pretrained, say."""

import argparse
import sys
from pathlib import Path

from commoncause.config import reading
from commoncause.config.recipe import recipe_hash, run_names
from commoncause.core.errors import UserError
from commoncause.core.installation import ROOT
from commoncause.training.audit import check_models
from commoncause.training.published import publish

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("study", type=Path, help="the overlay that trained the models")
parser.add_argument("folder", type=Path, help="where to publish them")
parser.add_argument("--results", type=Path, default="results", help="default: %(default)s")
arguments = parser.parse_args()

try:
    config = reading.load([ROOT / "config.yaml", arguments.study])
    if config.sweep:
        raise UserError("a folder of published models holds one recipe, and this study is a sweep")
    models = arguments.results / "models" / recipe_hash(config)
    finished = [path for run in run_names(config) if (path := models / f"{run}.nc").exists()]
    for warning in check_models(config, finished):
        raise UserError(warning)
    added = publish(finished, arguments.folder)
except (UserError, OSError) as error:
    sys.exit(f"error: {error}")
print(f"{len(added)} published in {arguments.folder}, of {len(finished)} finished in {models}")
