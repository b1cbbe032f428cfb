"""Stages that hand each other selections rather than bytes."""

import random
from zlib import crc32

import pytest
from stage_harness import Task, command, real, texts

from pmux.plan.languages.awk_compiler import compiled
from pmux.plan.languages.awk_program import AwkProgram
from pmux.worker.wire.steps import (
    Command,
    CountKeys,
    CountLines,
    Cut,
    Grep,
    MergeCounts,
    NonEmpty,
    Partition,
    Regex,
    Translate,
)

SAME = bytes(range(256))
COMMANDS = [
    command("grep -a a", Grep(b"a")),
    command("grep -a ab", Grep(b"ab")),
    command("grep -aiv get", Grep(b"get", ignore_case=True, invert=True)),
    command("grep -aE '[ab]$'", Grep(regex=Regex(b"[ab]$", ascii_only=True))),
    command("grep -a .", NonEmpty()),
    command("cut -d' ' -f2", Cut(((2, 2),), b" ")),
    command("cut -d' ' -f1-3", Cut(((1, 3),), b" ")),
    command("cut -d, -f1,3", Cut(((1, 1), (3, 3)), b",")),
    command("cut -b2-9", Cut(((2, 9),))),
    command("awk '{print $1}'", compiled(AwkProgram("{print $1}", []))),
    command("awk -F, '{print $NF}'", compiled(AwkProgram("{print $NF}", [("FS", ",")]))),
    command("tr A-Z a-z", Translate(SAME.lower())),
    command("tr -s , '\\n'", Translate(SAME.replace(b",", b"\n"), squeeze_newlines=True)),
]


@pytest.mark.parametrize("seed", range(60))
def test_random_chains(seed: int) -> None:
    chain = random.Random(seed).choices(COMMANDS, k=2 + seed % 3)
    task = Task()
    for data in list(texts(seed, 3))[-4:]:
        expected = real(" | ".join(step.script for step in chain), data)
        assert task.run(data, *chain) == expected
        assert int(task.run(data, *chain, CountLines())) == expected.count(b"\n")
        assert real("sort", task.run(data, *chain, CountKeys(), MergeCounts())) == real(
            "sort | uniq -c | sort", expected
        )
        for number, part in enumerate(task.parts(data, *chain, Partition(3, b"ab"))):
            assert all(crc32(line.partition(b"ab")[0]) % 3 == number for line in part.split(b"\n")[:-1])


@pytest.mark.parametrize("step", COMMANDS, ids=lambda step: step.text)
def test_very_long_lines(step: Command) -> None:
    Task().check(b"a b\n" + b"x" * 2_000_000 + b" ab,c " + b"y" * 70_000 + b" a\nb, a", step)
