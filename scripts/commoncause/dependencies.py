"""The source files that a job depends on, found by following imports.

Snakemake sees a rule's script but not what it imports, so rules list these files as inputs.
"""

import ast
from functools import cache
from pathlib import Path

from commoncause.layout import PACKAGE, ROOT


def source_files(*modules: str) -> list[str]:
    """The files of these modules, such as `analyze` or `commoncause.runs`, and of their imports."""
    found: set[Path] = set()
    waiting = [_file(module) for module in modules]
    while waiting:
        if (path := waiting.pop()) not in found:
            found.add(path)
            waiting += _imports(path)
    return sorted(map(str, found))


def _file(module: str) -> Path:
    folder = PACKAGE.parent if module.startswith("commoncause.") else ROOT / "scripts"
    return folder / f"{module.replace('.', '/')}.py"


@cache
def _imports(path: Path) -> list[Path]:
    modules = []
    for node in ast.walk(ast.parse(path.read_bytes(), path)):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            modules += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return [file for file in map(_file, modules) if file.is_file()]
