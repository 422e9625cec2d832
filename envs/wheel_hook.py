"""Put the workflow into the wheel, as commoncause/bundled/, where core.installation finds it."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

WORKFLOW = (
    "Snakefile",
    "config.yaml",
    "envs/commoncause.yaml",
    "findings/*/*",
    "pretrained/**/*.nc",
    "pretrained/**/SHA256SUMS",
    "profiles/*/*",
    "rules/**/*",
    "scripts/*.py",
    "studies/*.yaml",
)


class WorkflowHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # it runs the checkout itself, and a copy would go stale
            return
        root = Path(self.root)
        for path in (path for pattern in WORKFLOW for path in root.glob(pattern)):
            if path.is_file():
                inside = f"commoncause/bundled/{path.relative_to(root).as_posix()}"
                build_data["force_include"][str(path)] = inside
