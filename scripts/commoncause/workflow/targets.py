"""What each target asks for, and what an earlier config has left behind."""

from collections.abc import Iterator
from pathlib import Path

from commoncause.config.schema import CHECKPOINTS
from commoncause.core.errors import UserError
from commoncause.core.files import is_scratch
from commoncause.core.installation import ROOT
from commoncause.workflow import digests
from commoncause.workflow.plan import Plan


def names(plan: Plan) -> list[str]:
    shown = (name for name, entry in plan.registry.items() if entry.shown)
    return [*shown, "scorecards", "report", "findings"]


def files(plan: Plan, target: str) -> list[str]:
    """The first output of each step that it asks for."""
    if target == "findings":
        shipped = (x for x in sorted(ROOT.glob("findings/*/*.nc")) if x.stem in plan.registry)
        return [plan.path("redraw", shipped=x.parent.name, name=x.stem) for x in shipped]
    # The models are listed so that a deleted one is trained again.
    found = [x for recipe, config in plan.recipes.items() for x in plan.models(recipe, config)]
    found.append(plan.path("freshness"))
    if target == "report":
        found += [plan.path("page", folder=x) for x in plan.scopes if plan.on_page(x)]
    elif target == "scorecards":
        tables = [f"scorecard_{each}" for each in CHECKPOINTS]
        found += [plan.path("table", folder=x.folder, table=y) for x in plan.cells for y in tables]
    elif target != "models":
        found += _shown(plan, target)
    return found


def everything(plan: Plan) -> list[str]:
    """What is asked for, and also whatever was made before, so that none of it goes stale."""
    asked = [path for entry in plan.asked for path in _shown(plan, entry.name)]
    return list(dict.fromkeys([*files(plan, "report"), *asked, *_sorted(plan)[0]]))


def leftovers(plan: Plan) -> list[Path]:
    """Files that a job wrote, and that this config cannot have."""
    return _sorted(plan)[1]


def _shown(plan: Plan, name: str) -> Iterator[str]:
    entry = plan.registry[name]
    for folder in (x for x in plan.folders(entry) if not plan.left_out(x, entry)):
        if entry.drawn:
            yield plan.path("figure", folder=folder, name=name)
        elif name == "scorecard":
            yield plan.path("table", folder=folder, table=f"{name}_{plan.config.checkpoint}")
            yield plan.path("scorecard_copy", folder=folder)
        else:
            yield plan.path("table", folder=folder, table=name)


def _sorted(plan: Plan) -> tuple[list[str], list[Path]]:
    """The steps that the study's folder has files of, and the files of ours that have no step."""
    study = Path("results", plan.config.study)
    ours = {file for file, _ in digests.recorded(study)}
    made, orphans = {}, []
    for file in sorted(study.glob("**/*")):
        if digests.FOLDER in file.parts or not file.is_file():
            continue
        try:
            step = plan.step(_first_output(plan, file))
        except UserError:  # it has the name of one of ours
            orphans.append(file)
            continue
        if step and file.as_posix() in step.outputs:
            made[step.path] = step.rule
        elif file in ours or is_scratch(file):
            orphans.append(file)
    return [path for path, rule in made.items() if rule != "trial"], orphans


def _first_output(plan: Plan, file: Path) -> str:
    """A figure's other files stand for its PNG."""
    entry = plan.registry.get(file.stem)
    beside = (file.parent.name, file.suffix) in {
        ("figures", ".pdf"),
        ("figures", ".svg"),
        ("tables", ".csv"),
    }
    if entry and entry.drawn and beside:
        file = file.parents[1] / "figures" / f"{file.stem}.png"
    return file.as_posix()
