"""`cut`, a block at a time."""

from __future__ import annotations

import numpy as np

from ..stages.stream import Chunk
from ..wire.steps import Cut
from .fields import FAR, Delimited
from .lines import Lines, Spans


def cut(step: Cut, block: Chunk) -> Chunk:
    return _cut_fields(step, block) if step.delimiter else _cut_bytes(step, block)


def _cut_bytes(step: Cut, block: Chunk) -> Chunk:
    lines = Lines.of(block)
    columns: list[Spans] = []
    for first, last in step.ranges:
        starts = np.minimum(lines.starts + min(first - 1, FAR), lines.ends)
        columns.append((starts, np.minimum(lines.starts + min(last or FAR, FAR), lines.ends)))
    return lines.join(columns)


def _cut_fields(step: Cut, block: Chunk) -> Chunk:
    fields = Delimited(block, step.delimiter)
    lines = fields.lines
    if step.only_delimited:
        lines = lines.where(fields.end_of(lines, 1) < lines.ends)
    columns: list[Spans] = []
    for first, last in step.ranges:
        if first == 1:
            columns.append((lines.starts, fields.end_of(lines, last) if last else lines.ends))
            continue
        delimiters = fields.end_of(lines, first - 1)
        starts = np.minimum(delimiters + 1, lines.ends)
        if last == first:
            ends = fields.delimiters.first(starts, lines.ends)
        else:
            ends = fields.end_of(lines, last) if last else lines.ends
        if columns:
            starts = delimiters  # a later range brings its own delimiter, if the line reaches it
        elif (delimiters == lines.ends).any():  # a line with no delimiter is printed whole
            starts = np.where(fields.end_of(lines, 1) == lines.ends, lines.starts, starts)
        columns.append((starts, ends))
    return lines.join(columns)
