"""Reusing map outputs.

An output is stored under a hash of the job's key and the bytes that it came from. A note for each piece of
each inode says which outputs cover it, so that a file that is unchanged or has only grown need not be read.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterator
from functools import cache
from typing import Any, Callable, NamedTuple

from ..files.dependencies import digest
from ..files.identity import birth, is_aged, samples, signature_of
from ..files.inputs import OpenInput
from ..files.ranges import file_blocks, last_line_start, line_start
from ..process.context import SlotContext
from ..wire.protocol import CacheSettings, MapTask
from .folder import CacheFolder, EntryWriter

_SAMPLES = 16
_SAMPLE_SIZE = 4096
_CHEAP_FILE = 4 << 20  # in a file or a job so small, all the bytes are compared, not samples
_CHEAP_JOB = 128 << 20
_MOST_STRETCHES = 200  # then the piece is mapped afresh, as one

MapRange = Callable[[int, int], Iterator[Any]]


class _Note(NamedTuple):
    size: int
    signature: str  # empty if a change might not have shown in it
    sample: str
    stretches: list[tuple[int, str]]  # the end of each and its output's key; the first begins with the piece


class Cache:
    def __init__(self, task: MapTask, context: SlotContext, opened: OpenInput, label: str, continues: bool) -> None:
        assert task.cache
        settings, program = task.cache, task.program
        self.hits = 0
        self._trusts_samples = opened.input.size > _CHEAP_FILE and task.job_bytes > _CHEAP_JOB
        self._folder = CacheFolder(settings.folder, settings.limit)
        self._opened = opened
        self._partitions = program.partitions
        self._salt = ascii((settings.key, settings.named and (label, opened.input.name), continues)).encode()
        self._salt += (opened.input.note + _named_things(settings, context)).encode()
        self._by_line = program.splittable and not opened.codec
        self._appends = self._by_line and settings.joins

    def output(self, start: int, end: int, map_range: MapRange) -> Iterator[Any]:
        fd = self._opened.fd
        facts = os.fstat(fd)
        if not self._opened.is_measured or (not self._by_line and (start or facts.st_size != self._opened.input.size)):
            yield from map_range(start, end)
            return
        first, last = (line_start(fd, start), line_start(fd, end)) if self._by_line else (0, facts.st_size)
        self._opened.is_exact = self._by_line
        # An unfinished last line may yet grow, so it is kept apart.
        settled = last_line_start(fd, first, last) if self._appends else last
        note_key = self._hash(f"note {facts.st_ino} {birth(fd)} {start}".encode()).hexdigest()
        note = self._read_note(note_key)
        believed = self._is_believed(note, facts, first)
        sample = self._sample(first, settled)
        stretches: list[tuple[int, str]] = []
        position = first
        for stop, key in note.stretches if len(note.stretches) < _MOST_STRETCHES else ():
            if not position < stop <= settled or not (self._appends or stop == settled):
                break
            stored = self._folder.read(key) if believed or key == self._key(position, stop) else None
            if stored is None:
                break
            yield from self._chunks(stored)
            stretches.append((stop, key))
            position = stop

        def is_unchanged() -> bool:
            now = os.fstat(fd)
            grew = self._by_line and now.st_size > facts.st_size and self._sample(first, settled) == sample
            return grew or signature_of(now) == signature_of(facts)

        if position < settled:
            stretches.append((settled, self._key(position, settled)))
            bounds = (position, settled) if self._by_line else (start, end)
            yield from self._found_or_made(stretches[-1][1], map_range(*bounds), is_unchanged)
        if settled < last:
            yield from self._found_or_made(self._key(settled, last), map_range(settled, last), is_unchanged)
        fresh = _Note(facts.st_size, signature_of(facts) if is_aged(facts, time.time_ns()) else "", sample, stretches)
        if fresh != note and is_unchanged():
            with contextlib.closing(EntryWriter(self._folder, note_key)) as writer:
                writer.add(json.dumps(fresh).encode())
                writer.commit()

    def _is_believed(self, note: _Note, facts: os.stat_result, first: int) -> bool:
        if note.signature == signature_of(facts):
            return True
        grew = self._appends and self._trusts_samples and bool(note.stretches) and facts.st_size > note.size
        return grew and self._sample(first, note.stretches[-1][0]) == note.sample

    def _read_note(self, key: str) -> _Note:
        for frame in list(self._folder.read(key) or ()):
            size, signature, sample, stretches = json.loads(frame)
            return _Note(size, signature, sample, [(stop, key) for stop, key in stretches])
        return _Note(0, "", "", [])

    def _hash(self, purpose: bytes) -> hashlib._Hash:
        return hashlib.sha256(self._salt + purpose)

    def _key(self, start: int, end: int) -> str:
        hasher = self._hash(b"later " if start else b"first ")
        for block in file_blocks(self._opened.fd, start, end):
            hasher.update(block)
        return hasher.hexdigest()

    def _sample(self, start: int, end: int) -> str:
        found = samples(self._opened.fd, start, end, _SAMPLE_SIZE, _SAMPLES)
        return self._hash(f"sample {start} {end}".encode() + b"".join(found)).hexdigest()

    def _chunks(self, frames: Iterator[bytes]) -> Iterator[Any]:
        self.hits += 1
        return frames if self._partitions == 1 else zip(*[frames] * self._partitions)

    def _found_or_made(self, key: str, making: Iterator[Any], is_unchanged: Callable[[], bool]) -> Iterator[Any]:
        if (stored := self._folder.read(key)) is not None:
            yield from self._chunks(stored)
            return
        with contextlib.closing(EntryWriter(self._folder, key)) as writer:
            for chunk in making:
                frames = [bytes(chunk)] if self._partitions == 1 else chunk
                writer.add(*frames)
                yield frames[0] if self._partitions == 1 else frames
            if is_unchanged():
                writer.commit()


@cache
def _named_things(settings: CacheSettings, context: SlotContext) -> str:
    return digest(*settings.mentions, context.environment)
