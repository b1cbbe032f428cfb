"""`cut`, which is only worth replacing with numpy."""

from __future__ import annotations

from functools import partial

from ..wire.steps import Command, Cut
from . import Stage, sizes
from .blocks import filter_blocks
from .stream import Surroundings


def cut_stage(step: Cut, command: Command, surroundings: Surroundings) -> Stage | None:
    if not sizes.use_numpy(surroundings.input_bytes, sizes.NUMPY_FOR_FIELDS):
        return None
    from ..fast.cut import cut

    return partial(filter_blocks, partial(cut, step), command, surroundings)
