"""Subcommands as click parses them, with help that begins with examples and groups options by task."""

import re
from typing import Any

import click

from pmux.cli.command import Subcommand
from pmux.cli.flags import Flag
from pmux.cli.values import Quantity

_OPERANDS_FOR_CLICK = 10  # more than an option's value and any other arguments take


class _QuantityType(click.ParamType[Any]):
    def __init__(self, quantity: Quantity) -> None:
        self.name = quantity.name
        self._quantity = quantity

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return self._quantity(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


class _Option(click.Option):
    def __init__(self, flag: Flag) -> None:
        kind = click.Choice(flag.type) if isinstance(flag.type, tuple) else flag.type
        settings: dict[str, Any] = {"is_flag": True, "default": None} if flag.is_flag else {"metavar": flag.metavar}
        settings["type"] = _QuantityType(kind) if isinstance(kind, Quantity) else kind
        super().__init__(
            flag.declarations.split(), help=flag.help, multiple=flag.multiple, hidden=flag.hidden, **settings
        )
        self.section = flag.section


def _parameter(flag: Flag | click.Parameter) -> click.Parameter:
    if not isinstance(flag, Flag):
        return flag
    return _Option(flag) if flag.spellings else click.Argument([flag.name], nargs=-1, type=click.UNPROCESSED)


class Parser(click.Command):
    def __init__(self, command: Subcommand) -> None:
        super().__init__(None, params=list(map(_parameter, command.params)), help=command.summary)
        self.usage = command.usage
        self.examples = command.examples
        self.statuses = command.statuses
        self._sort_out = command.sort_out

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A long tail of file names goes round click, whose time grows with the square of their number."""
        args, passed_on = self._sort_out(args) if self._sort_out else (args, None)
        last_option = next((at for at in range(len(args) - 1, -1, -1) if args[at][:1] == "-"), 0)
        cut = last_option + _OPERANDS_FOR_CLICK if any(p.name == "files" for p in self.params) else len(args)
        rest = super().parse_args(ctx, args[:cut])
        if args[cut:]:
            ctx.params["files"] += tuple(args[cut:])
        if passed_on is not None:
            ctx.params["passed_on"] = passed_on
            ctx.set_parameter_source("passed_on", click.core.ParameterSource.COMMANDLINE)
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [self.usage]

    def sections(self) -> dict[str, list[click.Option]]:
        """The options that users are told of, by heading."""
        sections: dict[str, list[click.Option]] = {}
        for option in self.get_params(click.Context(self)):
            if isinstance(option, click.Option) and not option.hidden:
                sections.setdefault(getattr(option, "section", "Settings"), []).append(option)
        return sections

    def status_rows(self) -> list[tuple[str, str]]:
        return re.findall(r"(\d\S*) (.*?)(?:; (?=\d)|\.?$)", self.statuses)

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_usage(ctx, formatter)
        with formatter.section("Examples"):
            formatter.write("".join(f"  {example}\n" for example in self.examples))
        self.format_help_text(ctx, formatter)
        for title, options in self.sections().items():
            with formatter.section(title):
                formatter.write_dl([record for option in options if (record := option.get_help_record(ctx))])
        with formatter.section("Exit status"):
            formatter.write_dl(self.status_rows())
