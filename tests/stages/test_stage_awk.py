"""Whole awk programs, compiled and split, against gawk and mawk."""

import os
import random
import shlex

import pytest
from awk_programs import SEPARATORS, Writer, text
from plan_harness import Trial
from stage_harness import JOB_SIZES, LARGE_JOB

from pmux.worker.stages import summaries
from pmux.worker.wire.steps import Command

SEEDS = range(int(os.environ.get("PMUX_TEST_SEEDS", 12)))
LOG = b"".join(
    b'10.0.0.%d - [02/Jan:00:%02d] "GET /%c/p%d" %d %s 0.%d\n'
    % (n % 7, n % 60, 97 + n % 3, n % 5, (200, 404, 500)[n % 3], b"-" if n % 9 == 4 else b"%d" % (n * 37 % 1000), n)
    for n in range(500)
)
awks = pytest.mark.parametrize("awk", ["gawk", "mawk"])
locales = pytest.mark.parametrize("locale", ["C", "C.UTF-8", "en_US.UTF-8"])


def try_programs(awk, locale, seed, kind):
    rng = random.Random(f"{awk} {locale} {seed}")
    for _ in range(6):
        options = rng.choice(["", "", *SEPARATORS])
        program = getattr(Writer(rng), kind)()
        after = rng.choice(["", " | sort"]) * (kind == "stateful")
        pipe = f"{awk} {options} -v v={rng.choice(['7', 'ab', '07'])} {shlex.quote(program)}{after}"
        size = rng.choice([*JOB_SIZES, LARGE_JOB]) if kind == "stateful" else LARGE_JOB
        Trial(pipe, locale, size).check(text(rng, SEPARATORS[options]), rng)


@awks
@locales
@pytest.mark.parametrize("seed", SEEDS)
def test_programs_that_treat_each_line_alone(awk, locale, seed):
    try_programs(awk, locale, seed, "by_line")


@awks
@locales
@pytest.mark.parametrize("seed", SEEDS)
def test_programs_that_remember(awk, locale, seed):
    try_programs(awk, locale, seed, "stateful")


@awks
@pytest.mark.parametrize(
    ("arguments", "tier"),
    [
        ("'$6 ~ /^[45]/ && !/p1/ {print $5, $NF * 1000}'", "line by line"),
        ("""'{split($5, p, "/"); print toupper(p[2]) "\\t" substr($3, 2, 6), length}'""", "line by line"),
        ("""-F'[][]' '{gsub(/[0-9]+/, "N", $2); printf "%-12s|%5.1f\\n", $2, $1}'""", "line by line"),
        ("-v least=500 '$7 > least || $8 >= 0.4 {for (i = 5; i <= NF; i++) print $i}'", "line by line"),
        ("'{n[$6]++} END {for (k in n) print k, n[k]}'", "folded"),
        ("'{b[$1, $6] += $7; n[$1, $6]++} END {for (k in b) print k, b[k] / n[k], NR}'", "folded"),
        ("""'$6 == 200 {s += $7; n++} END {printf "%.1f\\n", s / n}'""", "folded"),
        ("'$8 > m {m = $8; l = $0} NR == 1 || $7 < least {least = $7} END {print m, l, least}'", "folded"),
        ("'!seen[$5]++'", "folded"),
        ("'{k = $1 FS $5; n[k]++; if ($6 > 200) e[k]++} END {for (k in n) print k, e[k] / n[k]}'", "folded"),
        ("'NR > 1 && $6 == 200 {s += $7} END {print s}'", "folded"),
        ("'NR == 1 {next} {print $5}'", "line by line"),
        ("'!seen[$1, $5]++ {n[$1]++} END {for (k in n) print k, n[k]}'", "folded"),
        ("'{for (i = 1; i <= NF; i++) n[$i]++} END {for (w in n) print n[w], w}'", "folded"),
        ("'{last[$1] = $3} END {for (k in last) print k, last[k]}'", "folded"),
        ("'{t[$6] += $8} END {for (k in t) printf \"%.17g\\n\", t[k]}'", "narrowed"),
        (
            "'{t[$6] += $7 / 1000 * 3; s -= $8} END {for (k in t) printf \"%.17g %.17g\\n\", t[k], s}'",
            "rounding as awk",
        ),
        ("'$6 != last {print NR, $1} {last = $6}'", "narrowed"),
        ("'{a[NR] = $7} END {print a[int(NR / 2)]}'", "narrowed"),
    ],
)
@pytest.mark.parametrize("job_bytes", JOB_SIZES)
def test_everyday_programs_need_the_real_awk_only_at_the_end(awk, arguments, tier, job_bytes):
    trial = Trial(f"{awk} {arguments}", "en_US.UTF-8", job_bytes)
    trial.check(LOG, random.Random(1))
    assert tier in "\n".join(trial.plan.explanation)
    assert all(step.builtin for step in trial.plan.program.mapper if isinstance(step, Command))
    assert not trial.real_runs or job_bytes != LARGE_JOB


@awks
@pytest.mark.parametrize("job_bytes", JOB_SIZES)
def test_keys_keep_their_order_when_a_summary_outgrows_its_memory(awk, job_bytes, monkeypatch):
    monkeypatch.setattr(summaries, "MEMORY_BUDGET", 9000)
    rng = random.Random(2)
    data = b"".join(b"%s%d 3\n" % (rng.choice([b"", b"key", b"k" * 70]), rng.randrange(900)) for _ in range(5000))
    Trial(f"{awk} '{{n[$1] += $2}} END {{for (k in n) print k, n[k]}}'", "C", job_bytes).check(data, rng)


@awks
@pytest.mark.parametrize("job_bytes", JOB_SIZES)
def test_sums_too_large_to_be_exact(awk, job_bytes):
    data = b"999999999999999\n" * 11 + b"1\n" * 99 + b"-999999999999999\n" * 11
    Trial(f"""{awk} '{{s += $1}} END {{printf "%.0f\\n", s}}'""", "C", job_bytes).check(data, random.Random(3))


@awks
@pytest.mark.parametrize("locale", ["de_DE.UTF-8", "sv_SE.UTF-8"])
@pytest.mark.parametrize(
    "program", ["$1 > 0", "{print $1 / 2}", "{s += $1} END {print s}", "$1 > m {m = $1} END {print m}"]
)
@pytest.mark.parametrize("number", [b",5", b"1,5", b"2.5", b"1.000", b"\xc3\xa9", b"-"])
def test_decimal_commas(awk, locale, program, number):
    Trial(f"{awk} '{program}'", locale, LARGE_JOB).check(b"2\n0\n2.25\n%s\n" % number, random.Random(4))


@awks
@pytest.mark.parametrize("options", ["", "-F,", r"-F'\t'", "-F'\"'", "-v FS=: -v OFS=-"])
@pytest.mark.parametrize("program", ["{print $1}", '{print $6, "$" $2 $2}', "{print $3, $1}"])
def test_fields_are_picked_without_libraries(awk, options, program):
    rng = random.Random(program)
    data = b"".join(text(rng, separator) for separator in [SEPARATORS[options], "  ", "\t "] * 2) + b"\n a\n,\n"
    trial = Trial(f"{awk} {options} '{program}'", "C.UTF-8", 0)
    trial.check(data, rng)
    assert not trial.real_runs
