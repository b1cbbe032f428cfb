"""`pmux install`."""

import os

import click

from pmux.cli import flags
from pmux.cli.command import Subcommand, Values
from pmux.cli.config import options_from
from pmux.cli.console import print_lines
from pmux.engine.installer import install
from pmux.engine.job import Reporter
from pmux.engine.kit import LOCAL
from pmux.engine.messages import shown
from pmux.engine.session import Session
from pmux.errors import UsageError


def run(values: Values) -> int:
    source = values.get("wheels")
    if source is not None and not os.path.isdir(source):
        raise UsageError(f"--wheels {shown(source)}: not a folder")
    status = 0
    with Session(options_from(values), may_fork=True) as session:
        hosts = session.hosts_in_use(values.get("files", ()))
        if hosts == [LOCAL]:
            raise click.UsageError("no hosts: give --hosts, --dask, or a FILE on a GlusterFS mount")
        for host, state, detail in install(session, hosts, source):
            if state == "failed":
                Reporter().warning(f"{host}: {shown(detail)}")
                status = 1
            else:
                print_lines([f"{host}: {state} {detail}"])
    return status


command = Subcommand(
    run,
    [
        flags.Flag("Libraries", "--wheels", "Take them from the wheels in this folder, not a package index.", "DIR"),
        flags.files_argument(),
        *flags.host_flags(),
        *(flag for flag in flags.storage_flags() if flag.name == "dask"),
        *flags.without(flags.setting_flags(), "log_dir"),
    ],
    usage="[OPTIONS] [FILE...]",
    summary="Put the optional fast libraries in ROOT/lib on --hosts, or on the hosts that hold each FILE. "
    "This machine supplies the files, so hosts need neither pip nor the internet.",
    examples=["pmux install --hosts 'n[01-20]'", "pmux install --wheels ./wheels /mnt/logs"],
    statuses="0 every host has them; 1 some host does not; 2 wrong usage.",
)
