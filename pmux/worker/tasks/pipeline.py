"""Running a list of steps, some in this process and some as real programs."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Callable

from ..files.ranges import file_blocks
from ..process.context import SlotContext
from ..process.scratch import write_all
from ..process.sessions import kill_sessions
from ..stages import stage_for
from ..stages.stream import LongLine, Stream, Surroundings, as_bytes, gathered, whole_lines
from ..wire.steps import Command, Step, Tag
from .chain import Chain, Names

Stage = Callable[[Stream], Iterator[Any]]
_FAN_OUT_BLOCK = 8 << 20


class Pipeline:
    """A context manager: leaving it waits for and judges every command, or on an error kills them.

    With `salvages`, the steps after a command that fails first finish with what it printed.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        context: SlotContext,
        job_bytes: int,
        continues: bool = False,
        salvages: bool = False,
    ) -> None:
        self._salvages = salvages
        self._context = context
        self._continues = continues
        self._chains: list[Chain] = []
        self._names = Names()
        surroundings = Surroundings(job_bytes, context.work, continues, self._run_real)
        self._stages: list[tuple[Step, Stage | None]] = [
            (step, partial(self._tagged, step) if isinstance(step, Tag) else stage_for(step, surroundings))
            for step in steps
        ]
        self._typed_name = ""

    @property
    def begins_with_program(self) -> bool:
        return bool(self._stages) and self._stages[0][1] is None

    @property
    def first_status(self) -> int:
        return self._chains[0].statuses[0] if self.begins_with_program and self._chains[0].statuses else 0

    def __enter__(self) -> Pipeline:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        try:
            if error_type is None:
                for chain in reversed(self._chains):
                    chain.wait_for_end()
                for chain in self._chains:
                    chain.finish()
        finally:
            if not all(chain.ended() for chain in self._chains):
                kill_sessions({os.getsid(0)})
            for chain in self._chains:
                chain.close()

    def run(
        self,
        source: int | Stream,
        names: Names,
        typed_name: str = "",
        after_first: Stage | None = None,
        copies: int = 1,
    ) -> Iterator[Any]:
        """`source` may be a descriptor if the first step is a program.

        With `copies`, the leading programs, which must treat each line alone, run that many times at once.
        """
        self._names = names
        self._typed_name = typed_name
        waiting = deque(self._stages)
        flow = source
        while waiting:
            step, stage = waiting.popleft()
            if stage is None:
                commands = [step]
                while waiting and waiting[0][1] is None and not after_first and not self._joins_late(waiting):
                    commands.append(waiting.popleft()[0])
                flow = self._programs([c for c in commands if isinstance(c, Command)], flow, copies)
                copies = 1
            else:
                assert not isinstance(flow, int)
                flow = stage(flow)
                if isinstance(step, Command) and step.no_match:
                    flow = self._noting_match(flow)
            if after_first:
                flow, after_first = after_first(flow), None
            if stage is None and self._continues and _squeezes(commands[-1]):
                flow = _without_first_newline(flow)
        assert not isinstance(flow, int)
        return flow

    def _joins_late(self, waiting: deque[tuple[Step, Stage | None]]) -> bool:
        """Whether the step just taken needs mending in this process before the next may read it."""
        return self._continues and _squeezes(self._stages[-len(waiting) - 1][0])

    def _programs(self, commands: list[Command], source: int | Stream, copies: int) -> Stream:
        # Copies print into scratch files, and --ok-exit could hide a full disk.
        may_copy = all(command.by_line and command.ok <= {0, command.no_match} for command in commands)
        if copies > 1 and may_copy and not isinstance(source, int):
            return self._fanned_out(commands, source, copies)
        return self._through(self._chain(commands), source if isinstance(source, int) else as_bytes(source))

    def _through(self, chain: Chain, source: int | Iterator[bytes]) -> Iterator[bytes]:
        yield from chain.output(source)
        if not self._salvages:
            chain.finish()

    def _chain(self, commands: Sequence[Command]) -> Chain:
        self._chains.append(Chain(commands, self._names, self._context))
        return self._chains[-1]

    def _fanned_out(self, commands: list[Command], source: Stream, copies: int) -> Stream:
        running: deque[tuple[Chain, int]] = deque()

        def outputs(most_running: int) -> Iterator[bytes]:
            while len(running) > most_running:
                chain, output = running[0]
                chain.finish()
                yield from file_blocks(output)
                os.close(running.popleft()[1])

        try:
            for block in as_bytes(whole_lines(gathered(as_bytes(source), _FAN_OUT_BLOCK), bounded=True)):
                running.append(self._start_on_block(commands, block))
                yield from outputs(copies)
            yield from outputs(0)
        except LongLine as long:
            yield from outputs(0)
            yield from self._through(self._chain(commands), long.rest)
        finally:
            for _, output in running:
                os.close(output)

    def _start_on_block(self, commands: list[Command], block: bytes) -> tuple[Chain, int]:
        stdin, stdout = self._unnamed_file(), self._unnamed_file()
        try:
            write_all(stdin, block)
            os.lseek(stdin, 0, os.SEEK_SET)
            chain = self._chain(commands)
            chain.start(stdin, stdout)
        finally:
            os.close(stdin)
        return chain, stdout

    def _unnamed_file(self) -> int:
        path = self._context.work_path()
        fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        os.unlink(path)
        return fd

    def _run_real(self, command: Command, text: Iterable[bytes]) -> Iterator[bytes]:
        chain = Chain([command], self._names._replace(inputs=("-",)), self._context)
        self._chains.append(chain)
        yield from chain.output(as_bytes(text))
        chain.finish()
        self._chains.remove(chain)

    def first_output(self, line: bytes) -> bytes:
        """What the first command prints for one line."""
        step = self._stages[0][0]
        assert isinstance(step, Command)
        return b"".join(self._run_real(step, [line]))

    def _noting_match(self, stream: Stream) -> Stream:
        for chunk in stream:
            self._context.matched = self._context.matched or bool(chunk)
            yield chunk

    def _tagged(self, step: Tag, stream: Stream) -> Stream:
        name = os.fsencode(self._typed_name if step.as_typed else self._names.label)
        old, new = (b"\n(standard input)", b"\n" + name) if step.renames else (b"\n", b"\n%s:" % name)
        ended = True
        for text in as_bytes(whole_lines(stream) if step.renames else stream):
            tagged = (b"\n" * ended + text.removesuffix(b"\n")).replace(old, new)[ended:]
            ended = text.endswith(b"\n")
            yield tagged + b"\n" * ended
        if not ended:
            yield b"\n"


def _squeezes(step: Step) -> bool:
    return isinstance(step, Command) and step.squeezes_newlines


def _without_first_newline(stream: Stream) -> Stream:
    chunks = as_bytes(stream)
    yield next(chunks, b"").removeprefix(b"\n")
    yield from chunks
