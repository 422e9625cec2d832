"""Modules that a release documented, and that have moved since. Their old paths still import."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "statistics": "results.bootstrap",
    "study": "results.study",
    "wording": "results.wording",
    "figures": "results",
    "figures.marks": "results.marks",
    "figures.style": "results.style",
}


class Aliases(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, *_: Any, **__: Any) -> ModuleSpec | None:
        package, _dot, name = fullname.partition(".")
        return ModuleSpec(fullname, self) if package == __package__ and name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        """Python hands the importer whatever stands in sys.modules afterwards."""
        new = MOVED[module.__name__.partition(".")[2]]
        sys.modules[module.__name__] = import_module(f"{__package__}.{new}")


def install() -> None:
    sys.meta_path.insert(0, Aliases())  # first, or figures.style would be run a second time
