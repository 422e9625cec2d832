# The plan, from which every rule takes its files.

import sys
from pathlib import Path

# The library beside this workflow comes before any installed one.
sys.path.insert(0, str(Path(workflow.snakefile).resolve().parents[1] / "scripts"))

from commoncause.core.installation import ROOT
from commoncause.workflow import paths, targets
from commoncause.workflow.paths import OUTPUT
from commoncause.workflow.rules import ENV, Rules

RULES = Rules(workflow, config)
PLAN, CONFIG = RULES.plan, RULES.config


wildcard_constraints:
    **PLAN.constraints,
