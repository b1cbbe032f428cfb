"""The command lines that are read without click mean the same as with it."""

import random
import sys

import click
import pytest
from harness import execute, write

from pmux.cli.config import with_defaults
from pmux.cli.plain_arguments import plain_values
from pmux.cli.subcommands import load_command, subcommand

pytestmark = pytest.mark.usefixtures("folder")
TEXTS = ["3", "2m", "relay", "mtime", "a b=c", "", "0", " 7", "1_0", "-", "-1", "--", "--sort", "-h", "x\udcff"]


@pytest.mark.parametrize("name", [None, "grep"])
def test_values_are_clicks(name):
    choose, command, parser = random.Random(1), subcommand(name), load_command(name)
    flags = [flag for flag in command.params if flag.spellings and flag.name != "config_file"]
    seen = set()
    for _ in range(10_000):
        words = []
        for flag in choose.choices(choose.sample(flags, 2), k=choose.randrange(4)):
            spelling, text = choose.choice(flag.spellings), choose.choice(TEXTS)
            words += choose.choice([[spelling], [spelling, text], [f"{spelling}={text}"], [text]])
        if (values := plain_values(command, words)) is None:
            continue
        seen |= values.keys()
        try:
            assert values == with_defaults(parser.make_context("pmux", list(words))), words
        except click.UsageError as error:
            pytest.fail(f"{words}: {error}")
    assert seen >= {flag.name for flag in flags if not isinstance(flag.type, tuple)}


@pytest.mark.parametrize("words", [["--pipe", "sort | uniq -c", "--jobs=1", "a"], ["grep", "-n", "x", "a"]])
def test_a_usual_job_does_not_import_click(words):
    write({"a": "x\n"})
    imports = execute(sys.executable, "-X", "importtime", "-m", "pmux", *words).stderr.split()
    assert b"pmux.engine.job" in imports and b"click" not in imports
