"""Hosts whose system programs are BusyBox's, or whose awk is mawk, give what their own shell would."""

import gzip
import os

import pytest
from harness import execute, pmux, write

pytestmark = [pytest.mark.needs("root"), pytest.mark.usefixtures("folder")]
REPLACED = {"busybox": "grep egrep sed awk sort uniq cut tr head tail wc cat md5sum zcat", "mawk": "awk"}
TEXT = "".join(f"{n % 7} GET\t/p{n % 13} 0x{n % 3} {n}\n" for n in range(3000))


@pytest.fixture(params=list(REPLACED))
def enter(request):
    """An --rsh command for a host with these programs."""
    binds = f'for tool in {REPLACED[request.param]}; do mount --bind "$(which {request.param})" /usr/bin/$tool; done'
    write({"enter": f'#!/bin/bash\nexec unshare --mount bash -ec \'{binds}; exec bash -c "$0"\' "$2"\n'})
    os.chmod("enter", 0o755)
    write({"a": TEXT, "b": TEXT[:5000] + "\n", "c.gz": gzip.compress(TEXT.encode())})
    return os.path.abspath("enter")


@pytest.mark.parametrize(
    ("mapper", "reducer"),
    [
        ("grep '^1 ' | cut -d' ' -f2", "sort | uniq -c | sort -rn | head -3"),
        ("grep -c p1", "awk '{s += $1} END {print s}'"),
        ("awk '$4 == 2 {print $NF}'", "wc -l"),
        ("sed -n 's/GET/x/p' | tr -d p", "sort | md5sum"),
        ("egrep -o 'p[0-9]+'", "sort -u"),
    ],
)
def test_a_job(enter, mapper, reducer):
    expected = execute(enter, "host", f"for f in a b a; do <$f {mapper}; done | {reducer}").stdout
    assert pmux("--rsh", enter, "--hosts=host", "--mapper", mapper, "--reducer", reducer, "a", "b", "c.gz") == expected


def test_sorting_by_key(enter):
    expected = execute(enter, "host", "cat a b | sort -s -t $'\\t' -k1,1").stdout
    assert pmux("--rsh", enter, "--hosts=host", "--sort", "--reducer=cat", "a", "b") == expected


@pytest.mark.parametrize("options", ["-n", "-c", "-l", "-h"])
def test_grep_names_compressed_files(enter, options):
    arguments = [options, " 299.$", "a", "c.gz"]
    assert pmux("grep", "--rsh", enter, "--hosts=host", *arguments) == pmux("grep", *arguments)


@pytest.mark.parametrize("arguments", [["-", "host:{}/b"], ["host:{}/b", "-"], ["--hosts=host", "-", "b"]])
def test_piped_input_is_not_lost_to_a_host_with_other_programs(enter, arguments):
    arguments = [word.format(os.getcwd()) for word in arguments]
    output = pmux("--rsh", enter, "--mapper=grep GET", "--reducer=wc -l", *arguments, stdin=TEXT.encode() * 9)
    assert int(output) == (TEXT * 9 + TEXT[:5000]).count("GET")
