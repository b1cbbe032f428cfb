"""The errors that users see. Each carries the exit status that the command line gives it."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pmux.worker.wire.protocol import Trouble


class PmuxError(Exception):
    """The job failed."""

    status = 1


class UsageError(PmuxError):
    """The options or the configuration are wrong."""

    status = 2


class TaskFailed(PmuxError):
    """A mapper or reducer failed, or an input could not be read."""

    def __init__(self, message: str, file: str | None, host: str, stderr: str, rerun: str, trouble: "Trouble") -> None:
        super().__init__(message)
        self.file = file  # None for a reducer
        self.host = host
        self.stderr = stderr  # its last lines
        self.rerun = rerun  # a shell command that runs the task alone
        self.trouble = trouble


class InputsSkipped(PmuxError):
    """With `keep_going`, the job gave the result for every input but these."""

    status = 3

    def __init__(self, names: list[str]) -> None:
        super().__init__(f"skipped {len(names)} of the inputs, beginning with {names[0]!r}")
        self.names = names
