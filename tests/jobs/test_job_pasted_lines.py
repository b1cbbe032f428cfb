"""One-liners as they are pasted from a shell."""

import os

import pytest
from harness import complaint, pmux, shell, write

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture(autouse=True)
def files(folder):
    write({"f": "a 1\nb 2\n", "g": "b 3\na 4"})


@pytest.mark.parametrize("options", [[], ["--no-optimize"]])
def test_tags_go_on_the_output_of_a_pipe(options):
    assert pmux(*options, "--tag", "--pipe", "grep ^a | cut -c3", "f", "g") == b"f:1\ng:4\n"
    shell("gzip f")
    assert pmux(*options, "--tag", "--pipe", "gunzip | grep ^b", "f.gz") == b"f.gz:b 2\n"


@pytest.mark.parametrize("line", ["sort", "grep a | wc -l", "head -1", "./script"])
def test_lines_that_belong_to_no_one_file_are_not_tagged(line):
    assert "--mapper" in complaint(2, "--tag", "--pipe", line, "f", "g")


@pytest.mark.parametrize(
    ("packer", "first"),
    [
        *[("gzip", first) for first in ("gunzip", "gzip -d", "zcat -", "gunzip -c -", "cat | zcat", "gunzip -f")],
        ("gzip", "gunzip 2>/dev/null"),
        ("gzip", "zgrep . -"),
        ("xz", "xz -d"),
        ("xz", "unxz -T0"),
        ("xz", "xzcat -"),
        ("bzip2", "bunzip2"),
        ("zstd", "zstd -d --long=27"),
        ("lz4", "lz4 -d"),
    ],
)
def test_a_leading_decompressor_reads_each_file(packer, first):
    shell(f"{packer} <f >p.{packer}; gzip <f >spare.gz")
    name, before = f"p.{packer}", sorted(os.listdir())
    assert pmux("--pipe", f"{first} | wc -l", name, name) == b"4\n"
    assert pmux("--pipe", first, "--no-optimize", name) == b"a 1\nb 2\n"
    assert pmux("--mapper", f"{first} | wc -l", name, name) == b"2\n2\n"
    assert pmux("--stdin", "--mapper", first, name) == b"a 1\nb 2\n"
    assert sorted(os.listdir()) == before


def test_a_decompressor_alone_still_replaces_its_file():
    shell("gzip f")
    assert pmux("--mapper=gunzip", "f.gz") == b"" and sorted(os.listdir()) == ["f", "g"]


def test_a_decompressor_fails_on_plain_text():
    assert "gzip" in complaint(1, "--pipe", "gunzip | wc -l", "f")


@pytest.mark.parametrize("options", ["-t'\\t' -k2", "-k0", "-nh", "-S1x", "-t, -t:"])
@pytest.mark.parametrize("rest", ["uniq -c | sort -rn", "cat"])
def test_a_sort_that_refuses_its_options_fails(options, rest):
    assert "sort:" in complaint(1, "--pipe", f"sort {options} | {rest}", "f")


def test_each_files_output_is_ended_before_a_reducer():
    names = write({f"n{number}": "a\n" for number in range(40)})
    assert pmux("--mapper=grep -lZ a", "--reducer=wc -l", *names) == b"40\n"
    assert pmux("--mapper=grep -lZ a", *names) == shell('grep -lZ a "$@"', *names)
