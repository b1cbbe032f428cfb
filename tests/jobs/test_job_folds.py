"""Headers and `wc`, where the first piece or the file is not what the plan hopes for."""

import gzip
import sys
from pathlib import Path

import pytest
from harness import execute, write

MINIATURE = [sys.executable, str(Path(__file__).with_name("miniature.py")), "16", "40", "none", "--jobs=2"]
ROWS = b"".join(b"%d row\n" % number for number in range(40))


def shell(script, data=b""):
    return execute("bash", "-c", script, *write({"whole": data})).stdout


@pytest.mark.parametrize("skip", ["tail -n +2", "sed 1,12d", "awk 'NR > 2'"])
@pytest.mark.parametrize("first", [b"", b"top", b"x" * 90 + b"\n" + ROWS], ids=["empty", "short", "long"])
@pytest.mark.parametrize("stored", [bytes, gzip.compress])
def test_only_the_first_lines_are_dropped(folder, skip, first, stored):
    names, pipe = write({"a": stored(first), "b": ROWS}), f"{skip} | cut -c1-2"
    ended = first + b"\n" * (first == b"top")
    assert execute(*MINIATURE, "--pipe", pipe, *names).stdout == shell(f"<$0 {pipe}", ended + ROWS)
    assert execute(*MINIATURE, "--pipe", pipe, "a").stdout == shell(f"<$0 {pipe}", ended)
    each = shell(f"<$0 {pipe}", first) + shell(f"<$0 {pipe}", ROWS)
    assert execute(*MINIATURE, "--mapper", pipe, *names).stdout == each


def test_a_file_that_is_skipped_has_no_header(folder):
    names = write({"a": gzip.compress(ROWS)[:12], "b": ROWS})
    done = execute(*MINIATURE, "--keep-going", "--pipe", "sed 1d", *names, status=None)
    assert done.stdout == ROWS.partition(b"\n")[2]


@pytest.mark.parametrize("wc", ["wc", "wc -w", "wc -Ll"])
@pytest.mark.parametrize(
    ("name", "data"),
    [("a: b", ROWS + "é z".encode()), ("a\nb", ROWS), ("a", b""), ("a", gzip.compress(ROWS))],
    ids=["plain", "newline", "empty", "gzip"],
)
def test_wc_names_one_file_as_it_would_whole(folder, wc, name, data):
    options = ["--mapper", wc, *write({name: data})]
    assert execute(*MINIATURE, *options).stdout == execute(*MINIATURE, "--no-optimize", *options).stdout != b""
