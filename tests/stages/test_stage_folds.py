"""Runs, figures, sorts of counted lines and shortlists, on pieces, against the real programs."""

import random
import re

import pytest
from stage_harness import JOB_SIZES, LARGE_JOB, Task, real, texts

from pmux.plan.model import Facts, Request
from pmux.plan.planner import plan_job
from pmux.worker.process.locales import look_up
from pmux.worker.stages import key_counts, shortlist
from pmux.worker.stages.alphabets import COMMON
from pmux.worker.wire.errors import Inexact
from pmux.worker.wire.steps import Command, Shortlist, SkipLines

LOCALES = ["C", "C.UTF-8", "en_US.UTF-8"]


def planned(pipe, locale):
    return plan_job(Request(pipe=pipe), Facts({"LC_ALL": locale}, look_up, may_replan=True)).program


def folded(pipe, data, locale, size, scratch):
    program, rng = planned(pipe, locale), random.Random(len(data))
    task = Task(size, locale, scratch=str(scratch))
    cuts = sorted(data.find(b"\n", rng.randint(0, len(data))) + 1 for _ in range(3))
    data = b"".join(task.run(data[a:b], *program.mapper) for a, b in zip([0, *cuts], [*cuts, None], strict=True))
    for step in program.reducer:
        data = real(step.script, data, locale) if isinstance(step, Command) else task.run(data, step)
    return data


def with_runs(seed):
    rng = random.Random(seed)
    for text in texts(seed, count=6):
        lines = [line for line in text.split(b"\n")[:40] for _ in range(rng.choice([1, 1, 2, 9]))]
        yield b"\n".join([*lines, *rng.choices(lines, k=20), b""]) if text else b""
    yield b"".join(b"x" * size + end for size in (63, 64, 200, 900) for end in (b"a\n", b"a\n", b"b\n", b"\n"))


@pytest.mark.parametrize("size", JOB_SIZES)
@pytest.mark.parametrize("locale", LOCALES)
@pytest.mark.parametrize(
    "pipe",
    [
        "uniq",
        "uniq -c",
        "wc",
        "wc -mL",
        "sort -k2",
        "sort -f | uniq -c",
        "sort -n | tail -3",
        "sort -r | head -4",
        "sort | head -2",
        "sort | uniq -cd",
    ],
)
def test_pieces_give_what_the_whole_does(pipe, locale, size, tmp_path):
    for data in with_runs(len(pipe)):
        assert folded(pipe, data, locale, size, tmp_path) == real(pipe, data, locale), data


@pytest.mark.parametrize("pipe", ["sort -k2", "sort -k2 | uniq -c"])
def test_more_lines_than_memory_holds(pipe, tmp_path, monkeypatch):
    monkeypatch.setattr(key_counts, "MEMORY_BUDGET", 2000)
    monkeypatch.setattr(key_counts, "_hardly_repeat", lambda *_: False)
    data = b"".join(b"%d %d\n" % (n % 97, n % 97 % 5) for n in range(500))
    assert folded(pipe, data, "C", 0, tmp_path) == real(pipe, data)


@pytest.mark.parametrize("size", JOB_SIZES)
@pytest.mark.parametrize("locale", LOCALES)
def test_every_common_character_is_part_of_a_word(locale, size):
    characters = re.findall(f"[{COMMON}]", "".join(map(chr, range(0xA1, 0xA000))))
    data = "".join(f"{char} a{char}b\n" for char in characters).encode()
    program, task = planned("wc -wm", locale), Task(size, locale)
    assert task.run(data, *program.mapper, *program.reducer) == real("wc -wm", data, locale)
    assert bool(task.declined) == (locale == "C")


def test_what_would_show_the_order_is_refused(tmp_path):
    assert folded("sort -nu", b"10\n2\n10\n", "C", 0, tmp_path) == b"2\n10\n"
    with pytest.raises(Inexact):
        folded("sort -nu", b"1\n01\n", "C", 0, tmp_path)
    with pytest.raises(Inexact):
        folded("sort -u | cut -b1 | sort", "é\nж\n".encode(), "en_US.UTF-8", 0, tmp_path)
    with pytest.raises(Inexact):
        Task().run(b"a\n", SkipLines(2, on_pieces=True))


@pytest.mark.parametrize("cut", ["cat", "cut -b2-", "cut -b-3", "cut -d' ' -f2"])
def test_broken_characters_are_left_uncounted(cut, tmp_path):
    pipe, rng = f"{cut} | sort | uniq -c", random.Random(cut)
    for odd in ([], [b"\xc3", b"\xa9"], ["🙂".encode(), "🙃".encode()]):
        pieces = [b"a", b" ", b"\n", "é".encode(), "ж".encode(), *odd]
        for _ in range(6):
            data = b"".join(rng.choices(pieces, k=60)) + b"\n"
            assert folded(pipe, data, "en_US.UTF-8", LARGE_JOB, tmp_path) == real(pipe, data, "en_US.UTF-8"), data


NUMBERS = ["", "-", "-7", "007", "1,200", "1.200", "99.9", "5,5", "12k", ".5", "+900", " 31", "1\u202f000", "9" * 25]


@pytest.mark.parametrize("locale", ["C", "en_US.UTF-8", "de_DE.UTF-8", "sv_SE.UTF-8"])
@pytest.mark.parametrize(
    "key", ["-n", "-rn", "-k2 -nr", "-k3,3n", "-t, -k2n", "-t, -k1,1nr", "-t. -k2nr", "-t' ' -k2n"]
)
def test_a_shortlist_keeps_the_winners_and_few_others(key, locale, monkeypatch):
    monkeypatch.setattr(shortlist, "_FIRST_SLICE", 8)
    rng = random.Random(key)
    for end, odd in [(end, odd) for end in ("head -3", "tail -2") for odd in (0, 0.02, 0.3)]:
        pipe = f"sort {key} | {end}"
        [step] = [step for step in planned(f"tac | {pipe}", locale).reducer if isinstance(step, Shortlist)]
        glues = [" ", " ", "  ", "\t", ",", "."] if odd else [step.key.separator.decode() or " "]
        words = [rng.choice(NUMBERS) if rng.random() < odd else str(rng.randint(0, 1500)) for _ in range(900)]
        data = "".join(word + (rng.choice(glues) if at % 3 < 2 else "\n") for at, word in enumerate(words)).encode()
        kept = Task().run(data, step)
        assert real(pipe, kept, locale) == real(pipe, data, locale)
        assert odd or step.key.separator in step.key.marks != b"" or len(kept) < len(data) / 3
