"""`pmux count`: a rule that is built from flags."""

from collections.abc import Generator, Sequence

import click

from pmux.cli import flags
from pmux.cli.command import Subcommand, Values
from pmux.cli.config import input_names, options_from
from pmux.cli.console import Console
from pmux.cli.flags import Flag
from pmux.cli.values import SIZE
from pmux.engine.job import Job
from pmux.engine.messages import quoted
from pmux.engine.output import replace_file
from pmux.engine.targets import check_targets, chosen_targets
from pmux.errors import InputsSkipped
from pmux.plan.steps import Reading
from pmux.records.application import Application
from pmux.records.rules import Keyset, Rule
from pmux.records.tables import Table, as_csv, as_json_lines


def run(values: Values) -> int:
    keys, sums = values.get("key", ()), values.get("sum", ())
    if not keys:
        raise click.UsageError("name the field to count by, with --key")
    rule = Rule("count", Keyset(keys, sums), **{name: values[name] for name in Reading._fields if name in values})
    names = input_names(values)
    words = [*(f"--key={quoted(key)}" for key in keys), *(f"--sum={quoted(name)}" for name in sums)]
    console = Console(values)
    with (
        Application(rule, options_from(values)) as application,
        console.job(application.options, " ".join(["pmux count", *words])) as job,
    ):
        inputs = job.find(names).inputs
        check_targets(job.options, names, inputs, chosen_targets(job.options))
        print_tables(console, job, application.tables(job, inputs), values)
    return InputsSkipped.status if job.skipped else 0


def text_of(tables: Sequence[Table], values: Values, named: bool = False) -> Generator[bytes, None, None]:
    for number, table in enumerate(tables):
        if values.get("json"):
            yield from as_json_lines(table, named or len(tables) > 1)
        else:
            yield from [b"\n"] * bool(number)
            yield from as_csv(table)


def print_tables(console: Console, job: Job, tables: Sequence[Table], values: Values, named: bool = False) -> None:
    if job.options.output is None:
        console.print(job, text_of(tables, values, named))
    else:
        replace_file(job.options.output, text_of(tables, values))


def shared_flags() -> list[Flag]:
    """With `pmux rule`."""
    return [
        *flags.without(flags.input_flags(), "order"),
        Flag("Output", "--json", "Print JSON Lines, with each key exactly as it is."),
        *flags.without(flags.output_flags(), "output_each", "unordered", "tag"),
        Flag("Failure", "--keep-going", "Skip bad records and inputs, report them, and end with status 3."),
        Flag("Speed", "--optimize/--no-optimize", "--no-optimize reads whole files, with the standard library."),
        Flag("Speed", "--split", "Cut files into pieces of this size.", "SIZE", type=SIZE),
        *flags.without(flags.engine_flags(), "keep_going", "optimize", "shuffle"),
    ]


STATUSES = "0 every record was counted; 1 the job failed; 2 wrong usage; 3 --keep-going skipped something."
_FORMATS = click.Choice(["json", "csv", "tsv"], case_sensitive=False)

command = Subcommand(
    run,
    [
        Flag("Records", "--key", "Group by this field; user.name leads into nested JSON.", "FIELD", multiple=True),
        Flag("Records", "--sum", "Add up this field, exactly.", "FIELD", multiple=True),
        Flag("Records", "--format", "json, csv or tsv (default: by each file's content).", "FORMAT", type=_FORMATS),
        Flag("Records", "--delimiter", "The character between cells (default: by content).", "CHAR"),
        Flag("Records", "--fields", "The columns of files that have no header, such as a,b,c.", "LIST"),
        Flag("Records", "--encoding", "Such as cp1252 or utf-16 (default: utf-8).", "NAME"),
        Flag("Records", "--decimal", "How to read 1,234.", "point|comma", type=click.Choice(["point", "comma"])),
        Flag("Records", "--quoting/--no-quoting", "--no-quoting takes a quote for an ordinary character."),
        Flag("Records", "--keep-total", "Count rows that begin with Total, like any others."),
        *shared_flags(),
        flags.files_argument(),
    ],
    usage="--key FIELD [--sum FIELD] [OPTIONS] FILE...",
    summary="Count JSON Lines, CSV or TSV records by key, and print CSV that is sorted by key. "
    "Files may be compressed, and each may have its own format.",
    examples=[
        "pmux count --key status --key request.method /mnt/logs/",
        "pmux count --key candidate --sum amount --json contributions-*.csv.gz",
    ],
    statuses=STATUSES,
)
