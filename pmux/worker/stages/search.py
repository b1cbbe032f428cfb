"""`grep -n` and context: the plain grep selects the lines of each block, which are then looked up in it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import accumulate, repeat
from itertools import chain as concatenated
from typing import Callable

from ..fast import libraries
from ..wire.steps import Command, Search
from . import Stage, sizes, stage_for
from .blocks import LARGEST_REAL_BLOCK, blocks, split_lines
from .findings import Finding, printed
from .stream import Stream, Surroundings, as_bytes, gathered

# Bytes between matches, below which the real grep prints them sooner.
_GAP = 400
_GAP_WITH_CONTEXT = 1500
_LEEWAY = 100  # matches


def search_stage(step: Search, command: Command, surroundings: Surroundings) -> Stage | None:
    searcher = _Searcher(step, command, surroundings)
    if step.defers != "never":
        return searcher.encoded
    return searcher.output if searcher.is_fast else None


class _Searcher:
    def __init__(self, step: Search, command: Command, surroundings: Surroundings) -> None:
        self._printing = printing = step.printing
        self._run_real = partial(surroundings.run_real, command)
        plain = command._replace(script=step.script, argv=step.argv, builtin=step.builtin)
        self._builtin = stage_for(plain, surroundings)
        self._plain: Stage = self._builtin or (lambda text: surroundings.run_real(plain, as_bytes(text)))
        stringzilla = libraries.load("stringzilla") if surroundings.input_bytes >= sizes.STRINGZILLA else None
        self._find = sizes.string_methods(surroundings.input_bytes)[0]
        self._count: Callable[[bytes, bytes, int, int], int] = stringzilla.count if stringzilla else _count
        self.is_fast = bool(self._builtin and stringzilla)
        self._has_context = bool(printing.before or printing.after or printing.separator)
        fields = [] if step.name is None else [self._escaped(step.name)]
        fields += [b"%d"] * printing.numbered
        # Here a newline comes before each line, so that one `replace` gives them all their prefix.
        self._match, self._context = (b"\n" + mark.join([*fields, b""]) for mark in (b":", b"-"))
        self._separator = b"\n" + self._escaped(printing.separator[:-1]) if printing.separator else b""

    def encoded(self, stream: Stream) -> Stream:
        large = stream if self._builtin else gathered(stream, LARGEST_REAL_BLOCK)
        texts = as_bytes(blocks(large))
        for text in concatenated([next(texts, b"")], texts):  # a faulty pattern fails on no text too
            yield self._finding(text, self._select(text)).encode()

    def output(self, stream: Stream) -> Stream:
        texts = as_bytes(blocks(stream))
        first = next(texts, b"")
        selected = self._select(first)
        if selected.count(b"\n") > _LEEWAY + len(first) // (_GAP_WITH_CONTEXT if self._has_context else _GAP):
            yield from self._run_real(concatenated([first], texts))
            return
        later = (self._finding(text, self._select(text)) for text in texts)
        yield from printed(self._printing, concatenated([self._finding(first, selected)], later))

    def _select(self, text: bytes) -> bytes:
        return b"".join(as_bytes(self._plain(iter([text]))))

    def _escaped(self, text: bytes) -> bytes:
        return text.replace(b"%", b"%%") if self._printing.numbered else text

    def _finding(self, text: bytes, selected: bytes) -> Finding:
        starts = self._starts(text, split_lines(selected))
        counts: Iterator[int] = map(self._count, repeat(text), repeat(b"\n"), [0, *starts], [*starts, len(text)])
        *matches, lines = accumulate(counts)
        ends = (matches[0], matches[-1]) if matches else (0, 0)
        if not self._has_context:
            body = (b"\n" + self._escaped(selected))[:-1].replace(b"\n", self._match)
            return Finding(lines, _ended(body), matches, *ends, [], [])
        body, shown = self._with_context(text, starts, matches, lines) if matches else (b"", [])
        head = text.split(b"\n", self._printing.after)[:-1] if self._printing.after else []
        tail = text.rsplit(b"\n", self._printing.before + 1)[-self._printing.before - 1 : -1]
        head, tail = ([_ended(self._context + self._escaped(line)) for line in edge] for edge in (head, tail))
        return Finding(
            lines, _ended(body), shown if self._printing.numbered else shown[:1] + shown[-1:], *ends, head, tail
        )

    def _starts(self, text: bytes, lines: list[bytes]) -> list[int]:
        """Equal lines are all selected or none is, so the next that is equal to each is the one."""
        opens = bool(lines) and text.startswith(lines[0] + b"\n")
        find, at = self._find, 0
        return [0] * opens + [at := find(text, b"\n%b\n" % line, at) + 1 for line in lines[opens:]]

    def _with_context(self, text: bytes, starts: list[int], matches: list[int], lines: int) -> tuple[bytes, list[int]]:
        before, after = self._printing.before, self._printing.after
        match, context, separator = self._match, self._context, self._separator
        needs_escapes = self._printing.numbered and b"%" in text
        text = b"\n" + text  # so that each of `starts` is at the newline before its line
        find, rfind = text.find, text.rfind
        parts: list[bytes] = []
        shown: list[int] = []

        def add(start: int, end: int, prefix: bytes) -> None:
            part = text[start:end]
            parts.append((part.replace(b"%", b"%%") if needs_escapes else part).replace(b"\n", prefix))

        end = done = 0
        for start, number, following in zip(starts, matches, [*matches[1:], lines]):
            if number - done > before:
                end, done = start, number - before
                for _ in range(before):
                    end = rfind(b"\n", 0, end)
                if parts:
                    parts.append(separator)
            if end < start:
                add(end, start, context)
            line_end = end = find(b"\n", start + 1)
            add(start, end, match)
            count = after if following - number > after else following - number - 1
            if count:
                for _ in range(count):
                    end = find(b"\n", end + 1)
                add(line_end, end, context)
            shown += range(done, done := number + 1 + count)
        return b"".join(parts), shown


def _ended(lines: bytes) -> bytes:
    return lines[1:] + b"\n" if lines else b""


def _count(text: bytes, byte: bytes, start: int, end: int) -> int:
    """`replace` jumps from one to the next, where `count` looks at every byte."""
    return end - start - len(text[start:end].replace(byte, b""))
