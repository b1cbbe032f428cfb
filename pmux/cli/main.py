"""The `pmux` program: picks the subcommand, and turns every ending into a message and a status."""

import contextlib
import gc
import os
import signal
import sys
from collections.abc import Sequence
from types import FrameType
from typing import NoReturn

from pmux.cli.subcommands import SUBCOMMANDS, load_command, subcommand
from pmux.errors import PmuxError

_YOUNG_OBJECTS = 50_000  # between collections; a long list of files makes many, and no garbage


class Signalled(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


def main() -> NoReturn:
    gc.disable()  # start-up makes many objects and no garbage
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:  # a closed standard stream must not become a socket
        os.set_inheritable(fd, True)
    os.close(fd)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _on_signal)
    status = _status_of(sys.argv[1:])
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(status)  # all is cleaned up, and taking the interpreter apart would only cost time


def _on_signal(number: int, frame: FrameType | None) -> None:
    signal.signal(number, signal.SIG_DFL)  # a second one ends pmux at once; the workers still clean up
    raise Signalled(number)


def _status_of(arguments: Sequence[str]) -> int:
    name = arguments[0] if arguments and arguments[0] in SUBCOMMANDS else None
    trouble_status = 2 if name == "grep" else 1
    try:
        if request := os.environ.get("_PMUX_COMPLETE"):
            from pmux.cli.completion import print_script

            return print_script(request)
        return _run(name, list(arguments[1:] if name else arguments))
    except Signalled as signalled:
        return 128 + signalled.number
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except Exception as error:
        if "--debug" in arguments:
            sys.excepthook(*sys.exc_info())
        if isinstance(error, PmuxError):
            return _complain(str(error), max(error.status, trouble_status))
        if isinstance(error, OSError) and error.strerror:
            return _complain(": ".join(str(part) for part in (error.filename, error.strerror) if part), trouble_status)
        return _complain(f"internal error: {error!r}; --debug shows where", trouble_status)


def _run(name: str | None, arguments: list[str]) -> int:
    from pmux.cli.command import WrongArguments
    from pmux.cli.config import config_file
    from pmux.cli.plain_arguments import plain_values

    command, program = subcommand(name), f"pmux {name}" if name else "pmux"
    values = plain_values(command, arguments)
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)
    gc.enable()
    try:
        # A subcommand that has imported click may raise its errors.
        if values is not None and not config_file(values) and "click" not in sys.modules:
            return int(command.action(values) or 0)
        return _run_with_click(name, program, arguments)
    except WrongArguments as error:
        return _complain(f"{error}\n  see `{program} --help`", 2)


def _run_with_click(name: str | None, program: str, arguments: list[str]) -> int:
    import click

    from pmux.cli.command import WrongArguments
    from pmux.cli.config import with_defaults

    try:
        with load_command(name).make_context(program, arguments) as context:
            return int(subcommand(name).action(with_defaults(context)) or 0)
    except click.exceptions.Exit as ending:
        return ending.exit_code
    except click.Abort:
        return 128 + signal.SIGINT
    except click.ClickException as error:
        raise WrongArguments(error.format_message()) from None


def _complain(message: str, status: int) -> int:
    with contextlib.suppress(OSError):
        os.write(2, f"pmux: {message}\n".encode(errors="backslashreplace"))
    return status
