"""Net files, read by pyAgrum."""

from pathlib import Path
from typing import Any


def described(path: Path) -> dict[str, Any]:
    """{variable: {states, parents, table}}, in the file's order. net.checked checks the tables."""
    import pyagrum

    net = pyagrum.loadBN(str(path))
    found = {}
    for node in sorted(net.nodes()):
        table = net.cpt(node)
        found[net.variable(node).name()] = {
            "states": list(net.variable(node).labels()),
            "parents": list(table.names[:0:-1]),
            "table": table.toarray().tolist(),
        }
    return found
