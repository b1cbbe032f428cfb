"""`pmux serve`."""

import getpass
import os
import sys
from importlib.util import find_spec

import click

from pmux.cli import flags
from pmux.cli.command import Subcommand, Values
from pmux.cli.config import options_from
from pmux.cli.console import print_lines
from pmux.cli.flags import Flag
from pmux.errors import UsageError

_EXTRA = ("argon2", "fastapi", "python_multipart", "uvicorn")


def run(values: Values) -> int:
    if missing := [name for name in _EXTRA if not find_spec(name)]:
        raise UsageError(f"the server needs {', '.join(missing)}: run `pip install '.[web]'` in a checkout of pmux")
    from pmux.web.users import MOST_PASSWORD_BYTES, Users, check_name

    options = options_from(values)
    users = Users(options.root_dir)
    if "add_user" in values and "remove_user" in values:
        raise UsageError("--add-user cannot be used with --remove-user")
    if "add_user" in values:
        check_name(values["add_user"])
        users.add(values["add_user"], _password(MOST_PASSWORD_BYTES))
    elif "remove_user" in values:
        users.remove(values["remove_user"])
    else:
        from pmux.web.server import serve
        from pmux.web.settings import Settings

        given = {name: value for name, value in values.items() if name in Settings._fields}
        serve(Settings(options, users, **given), print_lines)
    return 0


def _password(most_bytes: int) -> bytes:
    if not os.isatty(0):
        return sys.stdin.buffer.readline(most_bytes + 3).removesuffix(b"\n").removesuffix(b"\r")
    try:
        password = getpass.getpass("Password: ")
        if password != getpass.getpass("Again: "):
            raise UsageError("the two passwords differ")
    except EOFError:
        raise UsageError("no password was given") from None
    return password.encode(errors="surrogateescape")


command = Subcommand(
    run,
    [
        Flag("Server", "--bind", "Listen on this address (default: 127.0.0.1).", "ADDRESS"),
        Flag("Server", "--port", "And this port (default: 18080; 0 picks one).", "N", type=click.IntRange(0, 65535)),
        Flag("Server", "--tls-cert", "Serve HTTPS with this certificate chain, in PEM.", "FILE"),
        Flag("Server", "--tls-key", "Its private key, if that is in another file.", "FILE"),
        Flag("Server", "--behind-tls-proxy", "A proxy provides TLS: allow any address and host name without it."),
        Flag("Server", "--verbose", "Print each request."),
        Flag("Users", "--add-user", "Add a user, or set a password, read from the terminal or standard input.", "NAME"),
        Flag("Users", "--remove-user", "Remove a user.", "NAME"),
        Flag("Gateway", "--gateway", "Let users run any shell command, as you, on the files in DIR.", "DIR"),
        Flag("Gateway", "--max-jobs", "Jobs at once; more get 503 (default: 16).", "N", type=click.IntRange(1, 256)),
        *flags.without(flags.failure_flags(), "keep_going"),
        *flags.speed_flags(),
        *flags.host_flags(),
        *flags.without(flags.storage_flags(), "storage", "bricks", "locator_host"),
        *flags.setting_flags(),
    ],
    usage="[OPTIONS]",
    summary="Show every job in a browser and, with --gateway, run jobs for the clients of pmux-gw. "
    "The options for failure, speed and hosts apply to the gateway's jobs.",
    examples=[
        "pmux serve",
        "pmux serve --add-user ops",
        "pmux serve --gateway /mnt/logs --bind 0.0.0.0 --tls-cert cert.pem --tls-key key.pem",
    ],
    statuses="0 a user was added or removed; 1 trouble; 2 wrong usage; 128+N the server was stopped by signal N.",
)
