"""The ways in which a task ends other than well."""

from __future__ import annotations

import errno
import signal

from .protocol import Assumption, Trouble


class TaskError(Exception):
    """The task failed; the message names the cause."""

    def __init__(self, message: str, line: int = 0, after_byte: int = 0) -> None:
        super().__init__(message)
        self.line, self.after_byte = line, after_byte  # as in `Trouble`


class CommandError(TaskError):
    def __init__(self, stage: str, status: int) -> None:
        """`status` is negative for a signal."""
        super().__init__(f"`{stage}` {ending(status)}")
        self.stage = stage
        self.status = status


class Damaged(TaskError):
    """A compressed file's text breaks off."""


class InputBrokenOff(TaskError):
    """No more input can be had, which matters only to a command that wants more."""


class Moved(TaskError):
    """A command was given a name that has since passed to another file."""


class Inexact(Exception):
    """The data breaks an assumption of the plan, so the job must start again without it."""

    def __init__(self, message: str, assumption: Assumption = "rewrites are exact") -> None:
        super().__init__(message)
        self.assumption = assumption


class Unreadable(Exception):
    """This host cannot be sure of the input's bytes, though another may be."""


TASK_ERRORS = (TaskError, Inexact, Unreadable, OSError, MemoryError)


def ending(status: int) -> str:
    if status >= 0:
        return f"ended with status {status}"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"


def explain(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "out of memory"
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"cannot write to the scratch folder (see --tmp-dir): {error.strerror}"
    return f"{error.filename}: {error.strerror}" if error.filename else error.strerror


def trouble_of(error: BaseException, pieces: tuple[int, ...], stderr: bytes) -> Trouble:
    if isinstance(error, Inexact):
        return Trouble("inexact", str(error), pieces, assumption=error.assumption)
    if isinstance(error, Unreadable):
        return Trouble("declined", str(error), pieces)
    if isinstance(error, TaskError) and error.line:
        return Trouble("failed", str(error), pieces, line=error.line, after_byte=error.after_byte)
    return Trouble("failed", explain(error), pieces, stderr if isinstance(error, CommandError) else b"")
