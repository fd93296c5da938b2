"""Where the variables of a path diagram go: in columns from causes to effects, ordered so that few arrows cross."""

from collections import defaultdict
from graphlib import TopologicalSorter
from itertools import combinations, pairwise

Edge = tuple[str, str]
Node = str | tuple[Edge, int]  # a variable, or the place where a long arrow passes through a column
_SWEEPS = 8  # the order of a diagram that can still be read settles in a few


def arrange(variables: list[str], edges: list[Edge]) -> tuple[list[list[Node]], dict[Edge, list[Node]]]:
    """The columns, exogenous variables in the first, and the nodes that each arrow runs through."""
    causes = {name: [source for source, target in edges if target == name] for name in variables}
    depth = dict[str, int]()
    for name in TopologicalSorter(causes).static_order():
        depth[name] = max((depth[cause] + 1 for cause in causes[name]), default=0)
    columns: list[list[Node]] = [
        [name for name in variables if depth[name] == at] for at in range(max(depth.values()) + 1)
    ]
    routes = dict[Edge, list[Node]]()
    for edge in edges:
        passes = [(edge, at) for at in range(depth[edge[0]] + 1, depth[edge[1]])]
        for node in passes:
            columns[node[1]].append(node)
        routes[edge] = [edge[0], *passes, edge[1]]
    links = [link for route in routes.values() for link in pairwise(route)]
    return min(_orderings(columns, links), key=lambda each: _crossings(each, links)), routes


def _orderings(columns: list[list[Node]], links: list[tuple[Node, Node]]) -> list[list[list[Node]]]:
    """Barycentre sweeps (Sugiyama, Tagawa and Toda, 1981): each node moves to its neighbours' mean height."""
    neighbours = defaultdict[Node, list[Node]](list)
    for left, right in links:
        neighbours[left].append(right)
        neighbours[right].append(left)
    found = [columns]
    for sweep in range(_SWEEPS):
        columns = list(columns)
        for at in range(len(columns))[:: -1 if sweep % 2 else 1]:
            height = _heights(columns)
            pull = {node: [height[other] for other in neighbours[node]] or [height[node]] for node in columns[at]}
            columns[at] = sorted(pull, key={node: sum(each) / len(each) for node, each in pull.items()}.__getitem__)
        found.append(columns)
    return found


def _heights(columns: list[list[Node]]) -> dict[Node, float]:
    return {node: place - (len(column) - 1) / 2 for column in columns for place, node in enumerate(column)}


def _crossings(columns: list[list[Node]], links: list[tuple[Node, Node]]) -> int:
    height = _heights(columns)
    gaps = [[(height[left], height[right]) for left, right in links if left in column] for column in map(set, columns)]
    return sum((a - c) * (b - d) < 0 for gap in gaps for (a, b), (c, d) in combinations(gap, 2))
