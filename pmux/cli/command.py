"""What a subcommand is made of."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pmux.errors import UsageError

Values = dict[str, Any]


class WrongArguments(UsageError):
    """`--help` says what they should be."""


class Subcommand(NamedTuple):
    action: Callable[[Values], int]  # it gets the values that were given, over the config file's, and gives the status
    params: Sequence[Any]  # each a `Flag`, or one of click's parameters
    usage: str
    summary: str
    examples: Sequence[str]
    statuses: str  # "0 done; 1 trouble."
    # Parts the arguments into pmux's and another program's, which become the value `passed_on`.
    sort_out: Callable[[Sequence[str]], tuple[list[str], list[str]]] | None = None
