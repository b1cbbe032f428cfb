"""`tr`."""

from __future__ import annotations

from functools import partial

from ..wire.steps import Command, Translate
from . import Stage, sizes
from .deferred import NonEmptyLines
from .grep import drop_empty_lines
from .patterns import squeezed_runs
from .stream import Chunk, Stream, Surroundings, as_bytes, gathered, whole_lines

_SAME = bytes(range(256))


def translate_stage(step: Translate, command: Command, surroundings: Surroundings) -> Stage:
    return partial(_run, step, surroundings.continues and command.squeezes_newlines, surroundings.input_bytes)


def _run(step: Translate, after_newline: bool, input_bytes: int, stream: Stream) -> Stream:
    translated: Stream = filter(None, (_translate(step, input_bytes, chunk) for chunk in stream))
    if step.squeeze:
        translated = _squeeze_others(step.squeeze, translated)
    return _squeeze(translated, after_newline, input_bytes) if step.squeeze_newlines else translated


def _translate(step: Translate, input_bytes: int, chunk: Chunk) -> Chunk:
    if step.table == _SAME and not step.delete:
        return chunk
    if step.delete:
        return bytes(chunk).translate(step.table, step.delete)
    _, translate = sizes.string_methods(input_bytes)
    if isinstance(chunk, NonEmptyLines) and step.table.count(b"\n") == 1:
        return drop_empty_lines(translate(chunk.buffer, step.table), input_bytes)
    if not isinstance(chunk, bytes) and step.table.count(b"\n") == 1 and sizes.use_numpy(input_bytes, 0):
        from ..fast.lines import Lines

        lines = Lines.of(chunk)  # every line stays where it is
        return Lines(translate(lines.buffer, step.table), lines.starts, lines.ends, lines.whole)
    return translate(bytes(chunk), step.table)


def _squeeze_others(squeezed: bytes, stream: Stream) -> Stream:
    last = b""
    for text in as_bytes(stream):
        for byte in (bytes([code]) for code in squeezed if code in text):
            text = squeezed_runs(text.lstrip(byte) if last == byte else text, byte)
        if text:
            last = text[-1:]
            yield text


def _squeeze(stream: Stream, after_newline: bool, input_bytes: int) -> Stream:
    """Squeezing newlines drops every empty line, except one at the very start."""
    for block in whole_lines(gathered(stream)):
        if not after_newline:
            block = bytes(block)
            if block.startswith(b"\n"):
                yield b"\n"
            after_newline = True
        if isinstance(block, bytes) and not block.endswith(b"\n"):
            yield block  # the unfinished last line, alone
        elif kept := drop_empty_lines(block, input_bytes):
            yield kept
