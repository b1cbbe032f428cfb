"""Wording a failure, with a command that repeats it."""

import os
from collections.abc import Iterable

from pmux.dispatcher.instructions import Fail
from pmux.engine.options import Options, flag
from pmux.engine.stats import host_name
from pmux.worker.wire.protocol import LOCAL, Input

_FOR_A_MAPPER = ("mapper", "pipe", "stdin", "raw", "split", "ship_files", "timeout", "bricks", "locator_host")
_FOR_A_HOST = ("user", "rsh", "python", "dask")
_STDERR_LINES = 10
_SHORTEST_SECRET = 4  # hiding shorter values would garble the text and protect nothing


def quoted(word: str) -> str:
    """For bash, on one line."""
    import shlex

    if word.isprintable():
        return shlex.quote(word)
    plain = (chr(byte) if 32 <= byte < 127 and byte not in b"'\\" else f"\\x{byte:02x}" for byte in os.fsencode(word))
    return f"$'{''.join(plain)}'"


def shown(name: str) -> str:
    """A name cannot send a terminal escape codes, or pass for a second message."""
    return name if name.isprintable() else quoted(name)


def command_words(options: Options, names: Iterable[str]) -> list[str]:
    """The named options, where they are not at their defaults. Values of variables are left out."""
    words = []
    for name in names:
        value = getattr(options, name)
        if value == Options._field_defaults[name]:
            continue
        if name == "env":
            value = tuple(setting.partition("=")[0] for setting in value)
        if isinstance(value, bool):
            words.append(flag(name) if value else flag(f"no_{name}"))
        else:
            items = value if isinstance(value, tuple) else [value]
            words += (f"{flag(name)}={quoted(f'{item:g}' if isinstance(item, float) else str(item))}" for item in items)
    return words


def rerun_command(options: Options, input: Input, host: str) -> str:
    """Empty for a front end whose work is not in the options."""
    if options.subcommand:
        return " ".join(["pmux", *map(quoted, options.subcommand), "--", quoted(input.name)])
    names = [*_FOR_A_MAPPER, "env", "ok_exit", "optimize", *(_FOR_A_HOST if host != LOCAL else ())]
    if options.combiner is not None:
        options, names = options._replace(reducer="cat"), [*names, "combiner", "sort", "reducer"]
    elif options.reducer is not None and options.optimize:  # its first stages may have run with the mapper
        names.append("reducer")
    words = ["pmux", *command_words(options, names)]
    if host not in ("", LOCAL) and input.place.shared and not options.dask:
        words.append(f"--hosts={quoted(host)}")
    return " ".join([*words, *["--"] * (input.name.startswith("-") and input.name != "-"), quoted(input.name)])


def failure_line(failure: Fail, partitions: int = 1) -> str:
    subject = shown(failure.input.name) if failure.input else ""
    if failure.partition is not None:
        subject = f"reducer {failure.partition}" if partitions > 1 else "the reducer"
    where = f" on {host_name(failure.host)}" if failure.host else ""
    return f"{subject}{where}: {failure.trouble.message}" if subject else failure.trouble.message


def failure_text(failure: Fail, partitions: int, rerun: str) -> str:
    lines = [failure_line(failure, partitions)]
    if stderr := failure.trouble.stderr.decode(errors="replace").splitlines()[-_STDERR_LINES:]:
        lines += ["its standard error ended with:", *(f"  {line}" for line in stderr)]
    if rerun:
        lines += ["to run this task alone:", f"  {rerun}"]
    return "\n  ".join(lines)


def redacted(text: str, variables: dict[str, str]) -> str:
    """Also hides single lines of a value, and its end where the start of the text has been cut off."""
    forms = {
        form: f"${name}"
        for name, value in variables.items()
        for spelling in (value, os.fsencode(value).decode(errors="replace"))
        for form in (spelling, *map(str.strip, spelling.splitlines()))
        if len(form) >= _SHORTEST_SECRET
    }
    for form in sorted(forms, key=len, reverse=True):
        text = text.replace(form, forms[form])
    rest = text.lstrip("\ufffd")  # half a character
    for form, variable in forms.items():
        for size in range(min(len(form), len(rest)), _SHORTEST_SECRET - 1, -1):
            if form.endswith(rest[:size]):
                return variable + rest[size:]
    return text
