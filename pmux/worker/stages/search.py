"""`grep -n` and context: the plain grep selects the lines of each block, which are then looked up in it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import accumulate, repeat
from itertools import chain as concatenated
from typing import Callable

from ..fast import libraries
from ..wire.steps import Command, Grep, PrintFindings, Search
from . import Stage, sizes, stage_for
from .blocks import LARGEST_REAL_BLOCK, blocks, split_lines
from .findings import Finding, printed
from .stream import Stream, Surroundings, as_bytes, gathered

# Bytes between matches, below which the real grep prints them sooner.
_GAP = 400
_GAP_WITH_CONTEXT = 1000
_LITERAL_GAPS = 3  # times as many, since it finds a literal as soon as pmux does
_LEEWAY = 100  # matches


def search_stage(step: Search, command: Command, surroundings: Surroundings) -> Stage | None:
    searcher = _Searcher(step, command, surroundings)
    if step.defers != "never":
        return searcher.encoded
    return searcher.output if searcher.is_fast else None


def is_dense(step: Search, sample: bytes) -> bool:
    """Whether it looks for a literal, and would select so much of this text that the real grep is better."""
    grep = step.builtin
    if not (isinstance(grep, Grep) and grep.literal):
        return False
    found = (sample.lower() if grep.ignore_case else sample).count(grep.literal)
    selected = sample.count(b"\n") - found if grep.invert else found
    return selected * _gap(step.printing) * _LITERAL_GAPS > len(sample) > 0


def _gap(printing: PrintFindings) -> int:
    return _GAP_WITH_CONTEXT if printing.before or printing.after else _GAP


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
        if selected.count(b"\n") > _LEEWAY + len(first) // _gap(self._printing):
            yield from self._run_real(concatenated([first], texts))
            return
        later = (self._finding(text, self._select(text)) for text in texts)
        yield from printed(self._printing, concatenated([self._finding(first, selected)], later))

    def _select(self, text: bytes) -> bytes:
        return b"".join(as_bytes(self._plain(iter([text]))))

    def _escaped(self, text: bytes) -> bytes:
        return text.replace(b"%", b"%%") if self._printing.numbered else text

    def _finding(self, text: bytes, selected: bytes) -> Finding:
        if self._has_context:
            text = self._escaped(text)
        escaped = self._escaped(selected)
        starts = self._starts(text, split_lines(escaped if self._has_context else selected))
        counts: Iterator[int] = map(self._count, repeat(text), repeat(b"\n"), [0, *starts], [*starts, len(text)])
        *matches, lines = accumulate(counts)
        ends = (matches[0], matches[-1]) if matches else (0, 0)
        if not self._has_context:
            body = (b"\n" + escaped)[:-1].replace(b"\n", self._match)
            return Finding(lines, _ended(body), matches, *ends, [], [])
        body, shown = self._with_context(text, starts, matches, lines) if matches else (b"", [])
        head, tail = _first_lines(text, self._printing.after), _last_lines(text, self._printing.before)
        head, tail = ([_ended(self._context + line) for line in edge] for edge in (head, tail))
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
        text = b"\n" + text  # so that each of `starts` is at the newline before its line
        find, rfind = text.find, text.rfind
        parts: list[bytes] = []
        shown: list[int] = []
        add = parts.append
        end = done = 0
        for start, number, following in zip(starts, matches, [*matches[1:], lines]):
            if number - done > before:
                end, done = start, number - before
                for _ in range(before):
                    end = rfind(b"\n", 0, end)
                if parts:
                    add(separator)
            if end < start:
                add(text[end:start].replace(b"\n", context))
            line_end = end = find(b"\n", start + 1)
            add(text[start:end].replace(b"\n", match))
            count = after if following - number > after else following - number - 1
            if count:
                for _ in range(count):
                    end = find(b"\n", end + 1)
                add(text[line_end:end].replace(b"\n", context))
            shown += range(done, done := number + 1 + count)
        return b"".join(parts), shown


def _first_lines(text: bytes, count: int) -> list[bytes]:
    end = 0
    for _ in range(count):
        end = text.find(b"\n", end) + 1 or end
    return split_lines(text[:end])


def _last_lines(text: bytes, count: int) -> list[bytes]:
    start = len(text)
    for _ in range(count):
        start = text.rfind(b"\n", 0, max(start - 1, 0)) + 1
    return split_lines(text[start:])


def _ended(lines: bytes) -> bytes:
    return lines[1:] + b"\n" if lines else b""


def _count(text: bytes, byte: bytes, start: int, end: int) -> int:
    """`replace` jumps from one to the next, where `count` looks at every byte."""
    return end - start - len(text[start:end].replace(byte, b""))
