"""`pmux rule`: run the rules in a Python file."""

import os

import click

from pmux.cli import flags
from pmux.cli.command import Subcommand, Values
from pmux.cli.config import input_names, options_from
from pmux.cli.console import Console
from pmux.cli.count import STATUSES, print_tables, shared_flags, text_of
from pmux.cli.flags import Flag
from pmux.engine.messages import quoted
from pmux.engine.output import Writer, write_to
from pmux.engine.targets import Target, check_targets, chosen_targets, listed, without_earlier_outputs
from pmux.errors import InputsSkipped, UsageError
from pmux.records.application import Application
from pmux.records.rule_files import load_rules, sources_of
from pmux.records.rules import Rule


def run(values: Values) -> int:
    if not values.get("files"):
        raise click.UsageError("name the Python file that holds the rules")
    path, *files = values["files"]
    rules = _chosen(load_rules(path), values)
    given = input_names({**values, "files": files}) if files or "files_from" in values else None
    _check_together(rules, given or [], values)
    sources = [sources_of(rule, path) if given is None else given for rule in rules]
    options = options_from(values if given is not None else {**values, "expand_glob": True})
    folder = values.get("output_dir")
    targets = _targets(rules, values)
    if len(rules) > 1 and targets:  # before any of them writes
        unknown = [target for target in targets if not target.is_earlier_output()]
        for names in sources:
            check_targets(options, names, listed(options, names), unknown)
    has_skipped = has_printed = False
    for rule, names in zip(rules, sources, strict=True):
        console = Console(values)
        title = f"pmux rule {quoted(path)} --name={quoted(rule.name)}"
        with Application(rule, options) as application, console.job(application.options, title) as job:
            inputs = without_earlier_outputs(job.find(names, [path]).inputs, set(names), targets)
            check_targets(options, names, inputs, [*_targets([rule], values), *chosen_targets(options)])
            tables = application.tables(job, inputs)
            if folder:
                os.makedirs(folder, exist_ok=True)
                with Writer() as writer:
                    for table in tables:
                        writer.replace(_target(rule, table.name, values), text_of([table], values))
            elif tables:
                write_to(1, b"\n" * (has_printed and not values.get("json")))
                print_tables(console, job, tables, values, named=len(rules) > 1)
                has_printed = True
        has_skipped |= bool(job.skipped)
    return InputsSkipped.status if has_skipped else 0


def _chosen(rules: dict[str, Rule], values: Values) -> list[Rule]:
    for name in set(values.get("name", ())) - rules.keys():
        raise UsageError(f"there is no rule named {name!r}; the file has {', '.join(rules)}")
    return [rules[name] for name in dict.fromkeys(values.get("name", rules))]


def _check_together(rules: list[Rule], names: list[str], values: Values) -> None:
    if "output" in values and ("output_dir" in values or len(rules) > 1):
        raise UsageError("--output takes one rule's result: choose the rule with --name, or use only --output-dir")
    if len(rules) > 1 and any(name == "-" or name.startswith(("/dev/", "/proc/")) for name in names):
        raise UsageError("a pipe can be read by only one rule: choose it with --name")
    if len(set(paths := [target.path for target in _targets(rules, values)])) < len(paths):
        raise UsageError(f"two keysets would both be written to {max(paths, key=paths.count)}")


def _targets(rules: list[Rule], values: Values) -> list[Target]:
    writing = [rule for rule in rules if values.get("output_dir") and not rule.result_processor]
    return [_target(rule, name, values) for rule in writing for name in rule.keysets]


def _target(rule: Rule, keyset: str, values: Values) -> Target:
    path = os.path.join(values["output_dir"], f"{keyset}.{'jsonl' if values.get('json') else 'csv'}")
    return Target(path, f"the table {keyset} of rule {rule.name}")


command = Subcommand(
    run,
    [
        Flag("Rules", "--name", "Run only this rule (default: all, in turn).", "RULE", multiple=True),
        Flag("Rules", "--output-dir", "Write each keyset to DIR/KEYSET.csv, atomically.", "DIR"),
        *(flag for flag in flags.command_flags() if flag.name == "ship_files"),
        *shared_flags(),
        flags.files_argument(),
    ],
    usage="[OPTIONS] RULES.py [FILE...]",
    summary="Run the rules that a Python file declares, on their own sources or on each FILE. "
    "All the keysets of a rule are totalled in one pass, and printed as CSV that is sorted by key.",
    examples=[
        "pmux rule examples/rules/names.py",
        "pmux rule reports.py --name contributions --output-dir out /mnt/donations/",
    ],
    statuses=STATUSES,
)
