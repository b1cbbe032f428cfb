"""`uniq` and `uniq -c` of one block."""

from __future__ import annotations

import numpy as np

from ..stages.blocks import split_lines
from ..stages.stream import Chunk
from .bits import Mask
from .lines import Lines, copy_spans
from .table import key_rows
from .tally import WIDE_COUNT, figures

_MOST_WORDS = 8  # compared at a time
_LONG_LINE = 512  # beyond this, one comparison in Python is the cheaper


def uniq(block: Chunk, counted: bool) -> bytes:
    lines = Lines.of(block)
    firsts = np.concatenate([[True], ~_repeats(lines)]).nonzero()[0]
    if not counted:
        return bytes(lines.take(firsts))
    counts = np.diff(firsts, append=len(lines))
    text, ends = lines.take(firsts).copy()
    if counts.max() >= WIDE_COUNT:
        return b"".join(b"%7d %s\n" % run for run in zip(counts.tolist(), split_lines(text.tobytes())))
    sizes = np.diff(ends, prepend=0)
    starts = np.stack([len(text) + 8 * np.arange(len(counts)), ends - sizes], axis=1)
    sizes = np.stack([np.full_like(sizes, 8), sizes], axis=1)
    return copy_spans(text.tobytes() + figures(counts).tobytes(), starts.ravel(), sizes.ravel())[0].tobytes()


def _repeats(lines: Lines) -> Mask:
    """For each line but the first, whether it equals the one before."""
    buffer, starts, sizes = lines.buffer, lines.starts, lines.ends - lines.starts
    width = min(1 << max((int(sizes.max()) - 1) // 8, 0).bit_length(), _MOST_WORDS)
    done = reach = 8 * width
    rows = key_rows(buffer, starts, np.minimum(sizes, reach), width)
    equal: Mask = (rows[1:] != rows[:-1]).view(f"u{width}").ravel() == 0
    equal &= sizes[1:] == sizes[:-1]
    unsure = (equal & (sizes[1:] > done)).nonzero()[0]
    while len(unsure) and done < _LONG_LINE:
        left = np.minimum(sizes.take(unsure) - done, reach)
        one, other = (key_rows(buffer, starts.take(at) + done, left, width) for at in (unsure, unsure + 1))
        equal[unsure] = same = (one != other).view(f"u{width}").ravel() == 0
        done += reach
        unsure = unsure[same & (sizes.take(unsure) > done)]
    for at in unsure.tolist():
        equal[at] = buffer.startswith(buffer[starts[at] : lines.ends[at]], starts[at + 1])
    return equal
