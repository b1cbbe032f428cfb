"""grep's counts, line numbers and context on pieces, and pipelines that read the files directly."""

import gzip
import random
import shlex

import pytest
from harness import PMUX, complaint, execute, pmux, shell, write

from pmux.plan.model import Facts, Request
from pmux.plan.planner import plan_job
from pmux.worker.stages import stage_for
from pmux.worker.stages.findings import print_findings
from pmux.worker.stages.stream import Surroundings

pytestmark = pytest.mark.usefixtures("folder")


def log(size, seed=1):
    choose = random.Random(seed)
    usual = [f"line {n} at 100% of é {'x' * (n % 190)}\n" for n in range(500)]
    return "".join(choose.choices([*usual, "\n", "error %d\n", "an error\n"], k=size // 110)) + "last error"


@pytest.fixture(scope="module")
def large():
    return log(7 << 20)


@pytest.mark.parametrize("seed", range(150))
def test_findings_join_up_wherever_the_text_is_cut(seed):
    choose = random.Random(seed)
    kinds = [b"a\n", b"ba %s\n", b"\n", b"b\n", b"c%\n", b"\0\xff\n", b"--\n"]
    lines = choose.choices(kinds, [choose.random() ** 3 for _ in kinds], k=choose.randrange(40))
    options = choose.sample(["-n", "-A1", "-A4", "-B1", "-B3", "-C0", "-C2", "-5"], choose.randint(1, 3))
    options += choose.sample(
        ["-v", "-H", "-x", "--group-separator=%d", "--group-separator=", "-i"], choose.randrange(3)
    )
    words = ["grep", *options, choose.choice(["a", "^$", "[ac]", r"\(b\)\1*$"])]
    (command,) = plan_job(Request(mapper=shlex.join(words)), Facts()).program.mapper
    search = command.builtin._replace(defers="always", name=b"x%y" if "-H" in options else None)

    def run_real(command, text):
        yield execute(*command.argv, stdin=b"".join(text), status=None, env={"LC_ALL": "C"}).stdout

    stage = stage_for(command._replace(builtin=search), Surroundings(seed % 2 << 30, ".", False, run_real))
    cuts = sorted(choose.choices(range(len(lines) + 1), k=choose.randrange(8)))
    pieces = [b"".join(lines[start:end]) for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    found = b"".join(data for piece in pieces for data in stage(iter([piece])))
    chunks = (found[at : at + 7] for at in range(0, len(found), 7))
    real = execute(*words, "-a", "--label=x%y", stdin=b"".join(lines), status=None, env={"LC_ALL": "C"})
    assert b"".join(print_findings(search.printing, None, chunks)) == real.stdout


@pytest.mark.parametrize(
    "call",
    [
        *(
            "-n error",
            "-c error",
            "-c ^$",
            "-ic E.*%",
            "-c é",
            "-wc [xr]*",
            "-n absent",
            "-c absent",
            "-hn -C2 error",
            "-B3 'an e'",
            "-vn x",
            "-n line",
            "-vn '^[^l]'",
            "-A1 absent",
        ),
        *(r"-nA1 '\(r\)\1'", r"-c '\(r\)\1'", r"-hc '\(r\)\1'", r"-n '\('", r"-c '\('"),
    ],
)
def test_large_small_and_compressed_files_together(call, large):
    files = {"a": "error\n", "b%1": large, "c": "", "d": "ok\nerror", "e": log(2 << 20, 2), "f1": "an error\nok\n"}
    names = [*write(files), "b%1"]
    real = execute("grep", *shlex.split(call), *names, status=None)
    write({"e": gzip.compress(files["e"].encode(), 1)})
    assert pmux("grep", "--jobs=3", *shlex.split(call), *names, status=real.returncode) == real.stdout


@pytest.mark.parametrize(
    "pipeline",
    [
        "grep -n error",
        "grep -C2 error | cksum",
        "grep -v 7 | grep -nB1 error | tail -n 99",
        "grep error | wc -l",
        "grep -n l | cksum",
    ],
)
def test_as_a_mapper_and_in_a_pipe(pipeline, large):
    write({"a": large, "b": "ok\nok\n", "c": large[: 1 << 20] + "error\n"})
    assert pmux("--mapper", pipeline, "a") == shell(f"<a {pipeline}")
    assert pmux("--mapper", pipeline, "a", "c") == shell(f"<a {pipeline}; <c {pipeline}")
    assert pmux("--pipe", pipeline, "a", "b", "c") == shell(f"awk 1 a b c | {pipeline}")


@pytest.mark.parametrize("options", ["-c", "-hc", "-n", "-A1"])
def test_many_small_files(options):
    names = write({f"f{n:03}": "error\nok\n" * (n % 3) for n in range(150)})
    expected = shell(f"grep {options} error f*")
    write({"f077": gzip.compress(b"error\nok\n" * 2)})
    assert pmux("grep", options, "error", *names) == expected


@pytest.mark.parametrize("option", ["-n", "-c", "-A1"])
def test_one_file_is_shared_among_the_slots(option, large):
    write({"a": large * 2})
    assert execute(PMUX, "grep", "--verbose", "--jobs=2", option, "error", "a").stderr.count(b"map a on") > 1


@pytest.mark.parametrize("option", ["-n", "-c", "-C1"])
def test_a_damaged_file_is_searched_as_far_as_it_goes(option, large):
    write({"a": large, "b.gz": gzip.compress(large[: 3 << 20].encode(), 1)[:-999]})
    expected = shell(f"zcat b.gz | grep -h {option} error - a")
    assert pmux("grep", "-h", option, "error", "b.gz", "a", status=2) == expected


def test_a_pipeline_with_nothing_to_map_is_fed_the_files(large):
    write({"a": large, "b": "small\n", "c": "", "d": "unfinished", "e": "packed", "f": "end\n"})
    expected = shell("awk 1 a b c d e f | cksum")
    write({"e": gzip.compress(b"packed")})
    done = execute(PMUX, "--verbose", "--pipe", "sh -c cat | cksum", *"abcdef")
    assert done.stdout == expected and b"map a" not in done.stderr
    assert pmux("--pipe", "sh -c cat | cksum", "-", *"bcdef", stdin=large.encode()) == expected
    assert pmux("--pipe", "sh -c 'head -n 1'", "a") == shell("head -n 1 a")


def test_failures_of_a_pipeline_that_is_fed_the_files(large):
    write({"a": large, "b.gz": gzip.compress(large[:99999].encode())[:-99]})
    assert "b.gz" in complaint(1, "--pipe", "sh -c cat | cksum", "a", "b.gz")
    assert "status 3" in complaint(1, "--pipe", "sh -c 'cksum; exit 3'", "a")
    assert "truncated" in complaint(1, "--pipe", "sh -c 'read line; : >a; cksum'", "a")


def test_a_growing_log_is_fed_as_it_was_listed(large):
    write({"a": large + "\n"})
    expected = shell("wc -l <a")
    assert pmux("--pipe", "sh -c 'echo more >>a; wc -l'", "a") == expected
