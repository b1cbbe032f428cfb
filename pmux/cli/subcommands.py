"""The subcommands. Each is the `command` of the module `pmux.cli.NAME`, which is imported only when called for."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pmux.cli.command import Subcommand
    from pmux.cli.parser import Parser

SUBCOMMANDS = {
    "grep": "grep -r across the cluster, compressed files included",
    "count": "count and sum JSON Lines, CSV or TSV records by key",
    "rule": "run the rules in a Python file",
    "pipeline": "run Pachyderm-style pipelines over folders",
    "serve": "the job viewer, and jobs over HTTP",
    "install": "put the optional fast libraries on hosts",
    "cache": "show or clear the cache",
}


def subcommand(name: str | None) -> "Subcommand":
    command: Subcommand = importlib.import_module(f"pmux.cli.{name or 'run'}").command
    return command


def load_command(name: str | None) -> "Parser":
    from pmux.cli.parser import Parser

    return Parser(subcommand(name))
