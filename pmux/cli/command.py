"""Commands whose help begins with examples and groups options by task."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import click

Values = dict[str, Any]
_OPERANDS_FOR_CLICK = 10  # more than an option's value and any other arguments take


class Subcommand(click.Command):
    """`action` gets the values that were given, over those of the config file, and returns the status."""

    def __init__(
        self,
        action: Callable[[Values], int],
        params: Sequence[click.Parameter],
        usage: str,
        summary: str,
        examples: Sequence[str],
        statuses: str,  # "0 done; 1 trouble."
    ) -> None:
        super().__init__(None, params=list(params), help=summary)
        self.action = action
        self.usage = usage
        self.examples = examples
        self.statuses = statuses

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A long tail of file names goes round click, whose time grows with the square of their number."""
        last_option = next((at for at in range(len(args) - 1, -1, -1) if args[at][:1] == "-"), 0)
        cut = last_option + _OPERANDS_FOR_CLICK if any(p.name == "files" for p in self.params) else len(args)
        rest = super().parse_args(ctx, args[:cut])
        if args[cut:]:
            ctx.params["files"] += tuple(args[cut:])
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
