"""What a fold makes of some stages."""

from collections.abc import Sequence
from typing import NamedTuple

from pmux.plan.model import FoldKind
from pmux.plan.stages import Stage
from pmux.worker.wire.steps import Command, Step


class Rewrite(NamedTuple):
    kind: FoldKind
    each: list[Stage]  # for every piece
    merge: list[Stage]  # for their outputs, in order; it includes the stages that follow the folded ones
    combine: tuple[Step, ...] = ()  # as in `Fold`
    any_order: bool = True
    # If the last step of `each` deals its own output out to the reducers: the same in two halves.
    undealt: tuple[Step, ...] = ()
    deal: tuple[Step, ...] = ()


def ignores_order(stages: Sequence[Stage]) -> bool:
    """Whether they print the same for any order of the same ended lines."""
    for stage in stages:
        if not stage.traits.by_line:
            order = stage.traits.order
            return not order.ties if order else stage.traits.role in ("count", "wc")
    return False


def command_of(stage: Stage) -> Command:
    (command,) = stage.steps
    assert isinstance(command, Command)
    return command
