"""`pmux cache info|clear`."""

from typing import cast

import click

from pmux.cli import flags
from pmux.cli.command import Subcommand, Values
from pmux.cli.config import options_from
from pmux.cli.console import print_lines
from pmux.engine.session import Session
from pmux.engine.stats import host_name, human_size


def run(values: Values) -> int:
    options = options_from(values)
    clears = values["action"] == "clear"
    with Session(options, may_fork=True) as session:
        hosts = session.hosts_in_use(values.get("files", ()))
        call = "clear_cache" if clears else "cache_info"
        replies = session.ask((host, call, (options.cache_folder,)) for host in hosts)
    for host, (value, error) in zip(hosts, replies, strict=True):
        if error:
            print_lines([f"{host_name(host)}: {error}"])
            continue
        folder, entries, size = cast(tuple[str, int, int], value)
        amount = f"{entries} entries, {human_size(size)}"
        print_lines([f"{host_name(host)}: " + (f"removed {amount} from" if clears else f"{amount} in") + f" {folder}"])
    return int(any(error for _, error in replies))


command = Subcommand(
    run,
    [
        click.Argument(["action"], type=click.Choice(["info", "clear"])),
        flags.files_argument(),
        *flags.host_flags(),
        *(flag for flag in flags.storage_flags() if flag.name == "dask"),
        *flags.setting_flags(),
    ],
    usage="info|clear [OPTIONS] [FILE...]",
    summary="Show or remove the map outputs that --cache has kept: on this machine, on --hosts, "
    "or on the hosts that hold each FILE.",
    examples=["pmux cache info", "pmux cache clear --hosts 'n[01-20]'"],
    statuses="0 done; 1 a host could not be asked; 2 wrong usage.",
)
