"""A net's graph, as numbers and as a drawing."""

from itertools import pairwise

import networkx as nx
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch

from commoncause.config.process import ProcessConfig
from commoncause.core.arrays import Array
from commoncause.results import style
from commoncause.results.style import GREY, INK

GIVEN = "#f6d9c3"  # a pale shade of the held-out colour

glossary = {
    "link": ("whether the one variable is a parent of the other", "1"),
    "parent": ("a variable of the net", "1"),
    "variable": ("a variable of the net", "1"),
    "part": ("whether the variable is given, predicted from those, or latent", "1"),
}


def numbers(config: ProcessConfig) -> xr.DataArray:
    net = config.net_of()
    parts = dict.fromkeys(config.given, "given") | dict.fromkeys(config.latent, "latent")
    links = [[name in each.parents for each in net.variables] for name in net.names]
    coords = {"parent": net.names, "variable": net.names}
    part = ("variable", [parts.get(name, "predicted") for name in net.names])
    return xr.DataArray(np.array(links, np.int8), coords).assign_coords(part=part)


def draw(ax: Axes, link: xr.DataArray) -> None:
    graph = nx.from_numpy_array(link.values, create_using=nx.DiGraph)
    layers = _layers(graph)
    place = {
        v: np.array([(i + 0.5) / len(layer), -depth - 0.16 * (len(layer) > 3) * (-1) ** i])
        for depth, layer in enumerate(layers)
        for i, v in enumerate(layer)
    }
    size, boxes = style.points(7 if len(graph) <= 12 else 5), {}
    for v, (name, part) in enumerate(
        zip(link["variable"].values, link["part"].values, strict=True)
    ):
        box = {"boxstyle": "round,pad=0.3", "fc": GIVEN if part == "given" else "white", "ec": INK}
        box |= {"ls": "--" if part == "latent" else "-"}
        x, y = place[v]
        text = ax.text(x, y, style.literal(name), size=size, bbox=box | {"lw": 0.7})
        text.set(ha="center", va="center", in_layout=False)
        boxes[v] = text.get_bbox_patch()
    for a, b in graph.edges:
        others = (x for v, x in place.items() if v not in (a, b))
        bend = 0.3 * any(_near(x, place[a], place[b]) for x in others)
        arrow = FancyArrowPatch(tuple(place[a]), tuple(place[b]), patchA=boxes[a], patchB=boxes[b])
        arrow.set(arrowstyle="-|>", connectionstyle=f"arc3,rad={bend}", mutation_scale=7)
        # Above the boxes, so that it is drawn once they know their size.
        ax.add_patch(arrow).set(color=GREY, linewidth=0.7, zorder=4, in_layout=False)
    ax.set(xlim=(0, 1), ylim=(0.55 - len(layers), 0.45))
    ax.set_axis_off()


def _layers(graph: nx.DiGraph) -> list[list[int]]:
    """Each variable under its parents, and a root just above its first child."""
    depth = {v: n for n, layer in enumerate(nx.topological_generations(graph)) for v in layer}
    for root in [v for v in graph if not depth[v] and graph.out_degree(v)]:
        depth[root] = min(depth[child] for child in graph[root]) - 1
    layers = [[v for v in graph if depth[v] == n] for n in range(max(depth.values()) + 1)]
    for above, layer in pairwise(layers):  # so that few links cross
        pull = {v: [above.index(x) for x in graph.pred[v] if x in above] or [-1] for v in layer}
        layer.sort(key={v: float(np.mean(x)) for v, x in pull.items()}.__getitem__)
    return layers


def _near(point: Array, start: Array, end: Array) -> bool:
    along = (point[1] - start[1]) / (end[1] - start[1])
    return bool(0.2 < along < 0.8 and abs(start[0] + along * (end[0] - start[0]) - point[0]) < 0.12)
