"""A dataflow, as the optimiser leaves it."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

Kind = Literal[
    "lines", "records", "map", "flat_map", "filter", "shell", "flatten", "group", "combine", "count", "collect", "write"
]
SHUFFLES = ("group", "combine", "count")
OUTPUTS = ("collect", "write")


class Node(NamedTuple):
    kind: Kind
    parents: tuple[int, ...]  # earlier nodes
    argument: Any  # a function, a Reading, a shell stage's Commands, or a format
    label: str  # for `explain`


class Graph(NamedTuple):
    nodes: dict[int, Node]  # in the order of their numbers
    stages: dict[int, int]  # for each node, the most shuffles on a path to its output
    memory: int  # what a process's tables may hold, in bytes

    def consumers(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {number: [] for number in self.nodes}
        for number, node in self.nodes.items():
            for parent in node.parents:
                found[parent].append(number)
        return found

    def shuffles(self, stage: int = 0) -> list[int]:
        """Those of one stage, or of all."""
        return [n for n, node in self.nodes.items() if node.kind in SHUFFLES and stage in (0, self.stages[n])]


def as_pair(item: Any) -> tuple[Any, Any]:
    if not isinstance(item, tuple | list) or len(item) != 2:
        raise TypeError(f"a (key, value) pair is needed here, not {item!r:.60}")
    return item[0], item[1]


def from_side(side: int, item: Any) -> tuple[Any, tuple[int, Any]]:
    key, value = as_pair(item)
    return key, (side, value)


def joined(how: str, group: tuple[Any, list[tuple[int, Any]]]) -> Iterator[tuple[Any, tuple[Any, Any]]]:
    key, values = group
    lefts = [value for side, value in values if not side] or [None] * (how in ("right", "outer"))
    rights = [value for side, value in values if side] or [None] * (how in ("left", "outer"))
    return ((key, (left, right)) for left in lefts for right in rights)
