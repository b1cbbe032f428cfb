"""Opening an input on this host: from a brick when that is certain to be right, else by its path."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator
from itertools import chain as concatenated

from ..process.context import SlotContext
from ..stages.stream import BLOCK_SIZE
from ..tasks.chain import Chain, Names
from ..wire.errors import CommandError, Damaged, TaskError, Unreadable
from ..wire.protocol import STREAM, Input
from ..wire.steps import Command
from .compressed import CODECS, MAGIC_SIZE, archive_error, codec_of, decompressed, decompressor, framed_codec, unzipped
from .identity import SECOND, holds_listed, is_untouched, mark_of, read_mark
from .ranges import file_blocks, line_blocks

_HEAD_SIZE = 256
_LONGEST_STREAM_HEAD = 16 << 20
_SMALL_SIZE = 256 << 10
_SMALL_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_MOST_OPENINGS = 3  # rotation may come between finding a file and opening it
_NEWLINE = ord("\n")
_CLOCK_SKEW = 2 * SECOND  # the mount shows the writer's clock, and the brick the server's
_REWRITTEN = "it was truncated or rewritten during the job"


class OpenInput:
    def __init__(self, input: Input, path: str, fd: int, context: SlotContext, on_brick: bool = False):
        self.input = input
        self.path = path
        self.fd = fd
        self.on_brick = on_brick
        self.is_stream = input.size == STREAM
        self._context = context
        self._head = b""
        self._stream = self._stream_blocks() if self.is_stream else iter(())
        self.codec = ""
        self.has_holes = False  # which grep must get from pmux, and not read for itself
        self.has_moved = False  # since it was listed, so that `path` is not the user's name for it
        self.mark = 0  # of the listed bytes, when it was opened
        self.is_exact = False  # ranges are read as they are given, though their last line may have grown

    def read_head(self) -> None:
        if self.is_stream:
            while len(self._head) < MAGIC_SIZE and b"\n" not in self._head and (data := next(self._stream, b"")):
                self._head += data
        else:
            self._head = os.pread(self.fd, min(_HEAD_SIZE, self.input.size) or _HEAD_SIZE, 0)
        self.codec = codec_of(self._head)
        if self.codec == "zstd":
            self.codec = framed_codec(self._peek)

    def _peek(self, size: int, offset: int) -> bytes:
        if not self.is_stream:
            return os.pread(self.fd, size, offset)
        while len(self._head) < offset + size <= _LONGEST_STREAM_HEAD and (data := next(self._stream, b"")):
            self._head += data
        return self._head[offset : offset + size]

    def check_listed(self) -> None:
        """Before reading: that it is the file that was listed, and still has the lines that it had."""
        input = self.input
        if self.is_stream or input.spooled:
            return
        if self.is_measured:
            if not holds_listed(self.fd, os.fstat(self.fd), input if not self.on_brick else input._replace(ctime=0)):
                raise self._changed(_REWRITTEN)
            self.mark = input.mark or read_mark(self.fd, input.size)
        elif self.codec and input.ctime and os.fstat(self.fd).st_size > input.size:
            raise self._changed("it was still being compressed when the job began")

    @property
    def is_measured(self) -> bool:
        """Files in /proc and /sys state a size of 0 or of one page, whatever they hold."""
        return self.input.size > 0 and not self.path.startswith("/sys/")

    def _stream_blocks(self) -> Iterator[bytes]:
        if self.input.spooled:
            from ..wire.fetcher import Fetcher

            yield from Fetcher(self._context, b"", None).relayed(self.input.spooled)
            return
        while True:
            if self._context.wait([self.fd]):
                if not (data := os.read(self.fd, BLOCK_SIZE)):
                    return
                yield data

    def stored(self, start: int, end: int) -> Iterator[bytes]:
        try:
            if self.is_stream:
                yield from concatenated([self._head] if self._head else [], self._stream)
            elif self.is_measured:
                yield from line_blocks(self.fd, start, end, ends_line=not self.is_exact)
            else:
                yield from file_blocks(self.fd)
        except EOFError:
            raise self._changed("it was truncated during the job") from None
        except OSError as error:
            raise _cannot_read(self._context, str(error.strerror)) from None

    def text(self, start: int, end: int) -> Iterator[bytes]:
        """A compressed file cannot be cut, so all of it belongs to the range that begins it."""
        if not self.codec:
            return self.stored(start, end)
        if start:
            return iter(())
        return _skipping(self.input.skip, self._unpacked())

    def _packed(self) -> Iterator[bytes]:
        if self.is_stream or not self.is_measured:
            return self.stored(0, 0)
        return file_blocks(self.fd, 0, self.input.size) if self.input.ctime else file_blocks(self.fd)

    def _unpacked(self) -> Iterator[bytes]:
        if self.codec == "zip":
            with open(save(self._packed(), self._context.work_path()) if self.is_stream else os.dup(self.fd)) as file:
                yield from unzipped(file.fileno())
        elif library := decompressor(self.codec):
            yield from decompressed(self.codec, library, self._packed())
        else:
            yield from self._through_program()

    def _through_program(self) -> Iterator[bytes]:
        if not (argv := CODECS[self.codec].program):
            raise archive_error(self.codec)
        if not self._context.program(argv[0]):
            raise Unreadable(f"it is in {self.codec} format, and this host lacks the {argv[0]} program")
        chain = Chain([Command(argv[0], " ".join(argv), argv, known=True)], Names(large=True), self._context)
        try:
            with contextlib.closing(chain):
                yield from chain.output(self._packed())
                chain.finish()
        except CommandError as error:
            if error.stage != argv[0]:
                raise
            raise Damaged(f"damaged {self.codec} data: {error}") from None

    def salvaging(self, text: Iterator[bytes]) -> Iterator[bytes]:
        """If the text breaks off, it ends where the format's own program would end it. Libraries drop a block."""
        passed, held = 0, b""
        try:
            for data in text:
                yield from filter(None, [held])
                passed, held = passed + len(held), data
        except Damaged:
            if not self.is_stream and decompressor(self.codec) and self._context.program(CODECS[self.codec].program[0]):
                yield from _skipping(self.input.skip + passed, self._through_program())
            else:
                yield from filter(None, [held])
            raise
        yield from filter(None, [held])

    def check_intact(self) -> None:
        """After reading: truncation, even if the file has grown back, or a rebalance that took it away."""
        if not self.mark:
            return
        now = os.fstat(self.fd)
        if now.st_size < self.input.size or read_mark(self.fd, self.input.size) != self.mark:
            raise self._changed(_REWRITTEN)
        if self.on_brick and _is_pointer(now):
            raise Unreadable("a rebalance moved it")

    def _changed(self, how: str) -> Exception:
        return Unreadable(how) if self.on_brick else TaskError(how)

    def close(self) -> None:
        os.close(self.fd)


def _skipping(count: int, blocks: Iterator[bytes]) -> Iterator[bytes]:
    for block in blocks:
        if len(block) > count:
            yield block[count:]
        count = max(count - len(block), 0)


def open_input(input: Input, context: SlotContext) -> OpenInput:
    opened = _from_brick(input, context) or _from_path(input, context)
    try:
        opened.read_head()
        opened.check_listed()
    except BaseException:
        opened.close()
        raise
    return opened


def typed_path(input: Input, context: SlotContext) -> str:
    """The user's name for a shared file, as seen from the commands' folder."""
    return input.name if context.in_callers_folder else os.path.join(context.setup.folder, input.name)


def _own_path(input: Input, context: SlotContext) -> str | None:
    return input.path_on(context.setup.host) if context.setup.host in input.place.holders else None


def _is_pointer(facts: os.stat_result) -> bool:
    """A rebalance marks both ends of a file on the move with the sticky bit."""
    return bool(facts.st_mode & stat.S_ISVTX)


def _is_whole_copy(facts: os.stat_result, input: Input) -> bool:
    """A sharded file's brick has only its first block, and so a smaller size."""
    same = facts.st_size == input.size and abs(facts.st_mtime_ns - input.mtime) < _CLOCK_SKEW
    return same and stat.S_ISREG(facts.st_mode) and not _is_pointer(facts)


def read_small(input: Input, context: SlotContext) -> bytes:
    """A small file of plain lines, in one read; empty if anything about it is unusual. Written for speed."""
    size, place = input.size, input.place
    if not 0 < size <= _SMALL_SIZE or input.spooled or input.skip:
        return b""
    own = place.holders and not place.replicated and _own_path(input, context)
    try:
        fd = os.open(own or input.path, _SMALL_FLAGS)
        try:
            data, facts = os.pread(fd, size + 1, 0), os.fstat(fd)
        finally:
            os.close(fd)
    except OSError:
        return b""
    if own and (place.mount or not input.inode):
        is_same = _is_whole_copy(facts, input) and input.mark in (0, mark_of(data, data))
    else:
        is_same = facts.st_ino == input.inode and facts.st_mtime_ns == input.mtime
    if not is_same or len(data) != size or data[-1] != _NEWLINE or codec_of(data):
        return b""
    context.brick_bytes += size if own and place.mount else 0
    return data


def _from_brick(input: Input, context: SlotContext) -> OpenInput | None:
    path = _own_path(input, context) if input.place.mount else None
    if path is None:
        return None
    try:
        facts = os.lstat(path)
        if input.place.replicated:
            if facts.st_size == 0 < input.size:
                raise Unreadable("this host is an arbiter, and holds no data")
            return None
        if not _is_whole_copy(facts, input):
            return None
        return OpenInput(input, path, os.open(path, os.O_RDONLY | os.O_NOFOLLOW), context, on_brick=True)
    except OSError:
        return None


def _from_path(input: Input, context: SlotContext) -> OpenInput:
    if input.size == STREAM:
        path = os.devnull if input.spooled else input.path
        return OpenInput(input, input.path, os.open(path, os.O_RDONLY | os.O_NONBLOCK), context)
    if input.spooled:
        path = input.path if context.is_local else _download(input, context)
        return OpenInput(input, path, os.open(path, os.O_RDONLY), context)
    for _ in range(_MOST_OPENINGS):
        path, found, has_moved = _reached(input, context)
        try:
            fd = os.open(path, os.O_RDONLY)
        except FileNotFoundError:
            continue
        except OSError as error:
            raise _cannot_read(context, str(error.strerror)) from None
        if os.fstat(fd).st_ino == found.st_ino:
            opened = OpenInput(input, path, fd, context)
            opened.has_moved = has_moved
            return opened
        os.close(fd)
    raise _cannot_read(context, "it was replaced during the job")


def _download(input: Input, context: SlotContext) -> str:
    from ..wire.fetcher import Fetcher

    assert input.spooled
    return save(Fetcher(context, b"", None).blocks([input.spooled]), context.work_path())


def save(blocks: Iterator[bytes], path: str) -> str:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.writelines(blocks)
    return path


def _cannot_read(context: SlotContext, why: str) -> Exception:
    return TaskError(why) if context.is_local else Unreadable(why)


def reachable_path(input: Input, context: SlotContext) -> str:
    """A path that leads to the very file that the job began with, and never to a brick."""
    return _reached(input, context)[0]


def _reached(input: Input, context: SlotContext) -> tuple[str, os.stat_result, bool]:
    """The path, its facts, and whether the file has left its own."""
    has_moved = False
    path = typed_path(input, context) if input.place.shared else _own_path(input, context) or input.path
    facts, why = _stat(path)
    if input.place.shared and not (facts and facts.st_ino == input.inode) and path != input.path:
        resolved, _ = _stat(input.path)  # the user's name may pass through a link that only the caller has
        if resolved and resolved.st_ino == input.inode:
            path, facts = input.path, resolved
    if input.inode and not (facts and facts.st_ino == input.inode):
        # Some shared file systems number their files differently on each host.
        twin = facts and not context.is_local and is_untouched(facts, input)
        if not twin:
            folder, has_moved = os.path.dirname(path) or ".", True
            path = _renamed(input, os.path.realpath(path)) or _renamed(input, input.path)
            if input.ctime and not input.size:
                path = _still_empty(input, path, folder, context)
            facts, why = _stat(path)[0], "it was replaced during the job" if facts else why
    if not facts:
        raise _cannot_read(context, why)
    if facts.st_size < input.size:
        raise _cannot_read(context, "it was truncated during the job")
    return path, facts, has_moved


def _stat(path: str) -> tuple[os.stat_result | None, str]:
    try:
        return os.stat(path), ""
    except OSError as error:
        return None, str(error.strerror)


def _renamed(input: Input, path: str) -> str:
    """Where rotation has put the file within its folder; empty if nowhere."""
    with contextlib.suppress(OSError), os.scandir(os.path.dirname(path)) as entries:
        for entry in entries:
            if entry.inode() == input.inode:
                return entry.path
    return ""


def _still_empty(input: Input, renamed: str, folder: str, context: SlotContext) -> str:
    """A file that was listed empty has no bytes to know it by, and none to lose: an empty one can stand for it."""
    facts = _stat(renamed)[0]
    if facts and is_untouched(facts, input):
        return renamed
    try:
        if not os.statvfs(folder).f_blocks:  # as in /proc, where a size of 0 means nothing
            return ""
    except OSError:
        return ""
    os.mkdir(private := context.work_path())
    return save(iter(()), os.path.join(private, os.path.basename(input.path)))
