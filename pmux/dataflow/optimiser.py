"""From the operations that the user has named to the fewest passes over the data.

Operations between two shuffles, siblings included, run fused in one process. A flatten is no pass of its own:
what follows it runs wherever each of its inputs is made.
"""

from collections.abc import Iterator, Sequence

from pmux.dataflow.hosted.graph import SHUFFLES, Graph, Node

_BEFORE_SHUFFLE = {"group": "send to", "combine": "combine here, and send to", "count": "count here, and send to"}


def optimised(named: Sequence[Node], outputs: Sequence[Node], memory: int) -> Graph:
    """The outputs are numbered after the named nodes."""
    nodes = dict(enumerate([*named, *outputs]))
    for number, node in nodes.items():
        # A combine takes the place of its group, so that values meet before the shuffle and no list is made.
        if node.kind == "combine":
            nodes[number] = node._replace(parents=named[node.parents[0]].parents)
    needed = set(range(len(named), len(nodes)))
    for number in reversed(nodes):
        if number in needed:
            needed.update(nodes[number].parents)
    kept = {number: node for number, node in nodes.items() if number in needed}
    stages: dict[int, int] = {}
    for number, node in kept.items():
        stages[number] = max((stages[parent] for parent in node.parents), default=0) + (node.kind in SHUFFLES)
    return Graph(kept, stages, memory)


def last_stage(graph: Graph) -> int:
    return max([1, *graph.stages.values()])


def explain_stage(graph: Graph, stage: int) -> list[str]:
    consumers = graph.consumers()
    sources = [number for number, node in graph.nodes.items() if not node.parents and stage == 1]
    lines = [f"stage {stage}"]
    for side, origins in (("map", sources), ("reduce", graph.shuffles(stage))):
        for origin in origins:
            first, *rest = _tree(graph, consumers, origin)
            lines += [f"  {side:7}{first}", *(f"{'':9}{line}" for line in rest)]
    return lines


def explain(graph: Graph, named: Sequence[Node]) -> list[str]:
    lines = [line for stage in range(1, last_stage(graph) + 1) for line in explain_stage(graph, stage)]
    lifted = {named[number].parents[0] for number, node in graph.nodes.items() if node.kind == "combine"}
    unused = [node.label for number, node in enumerate(named) if number not in graph.nodes and number not in lifted]
    return lines + [f"unused: {', '.join(unused)}"] * bool(unused)


def _tree(graph: Graph, consumers: dict[int, list[int]], origin: int) -> Iterator[str]:
    names = {number: f"#{place}" for place, number in enumerate(graph.shuffles(), 1)}
    waiting, shown = [(origin, 0)], set[int]()
    while waiting:
        number, depth = waiting.pop()
        chain: list[str] = []
        while True:
            node = graph.nodes[number]
            label = f"{node.label} {names[number]}" if number in names else node.label
            if number in names and number != origin:
                chain.append(f"{_BEFORE_SHUFFLE[node.kind]} {names[number]}")
                break
            chain += [label] * (node.kind != "flatten")
            if len(consumers[number]) == 1:
                number = consumers[number][0]
                continue
            if number in shown and consumers[number]:
                chain.append("as above")
            else:
                waiting += ((consumer, depth + 1) for consumer in reversed(consumers[number]))
            shown.add(number)
            break
        yield "  " * depth + "-> " * bool(depth) + (" -> ".join(chain) or "each of")
