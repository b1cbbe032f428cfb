"""Compressed files are read as their text."""

import gzip
import io
import random
import sys
import zipfile
from pathlib import Path

import pytest
from harness import complaint, execute, pmux, shell, write
from job_tools import numbers, script

from pmux.worker.files import compressed

pytestmark = pytest.mark.usefixtures("folder")
codecs = pytest.mark.parametrize("codec", ["gzip", "bzip2", "xz", "zstd"])
TEXT = numbers(30_000).encode()


def packed(codec, text=TEXT):
    return shell(f"{codec} -c", stdin=text)


@codecs
def test_every_member_is_read_whatever_the_name(codec):
    write({"log": packed(codec) + packed(codec, b"") + packed(codec, b"last\n"), "empty": packed(codec, b"")})
    assert pmux("log", "empty") == TEXT + b"last\n"
    assert pmux("--no-optimize", "--mapper=tail -1", "log") == b"last\n"
    assert pmux("--split=1k", "--mapper=grep -x 5", "log") == b"5\n"


@codecs
@pytest.mark.parametrize("damage", ["cut", "changed"])
def test_a_damaged_file_fails(codec, damage):
    data = packed(codec)
    middle = len(data) // 2
    write({"bad": data[:middle] if damage == "cut" else data[:middle] + b"oops" + data[middle + 4 :]})
    for options in (["--pipe=grep 1 | wc -l"], ["--mapper=(cat)", "--ok-exit=1,2"], ["--mapper", script("s", "cat")]):
        assert "bad" in complaint(1, *options, "bad")


def test_a_second_member_that_is_cut_short_fails():
    write({"bad.gz": packed("gzip") + packed("gzip")[:5]})
    assert "bad.gz" in complaint(1, "bad.gz")


def test_padding_is_ignored_as_gzip_ignores_it():
    write({"padded.gz": packed("gzip") + bytes(512)})
    assert pmux("padded.gz") == TEXT


def test_text_that_only_looks_compressed():
    write({"plain.gz": "text\n", "names": "BZh is a prefix\n"})
    assert pmux("plain.gz", "names") == b"text\nBZh is a prefix\n"


@pytest.mark.parametrize("planner", ["--optimize", "--no-optimize"])
def test_names(planner):
    write({"a.gz": packed("gzip"), "b": "777\n"})
    assert pmux(planner, "--mapper=grep -Hx 777", "a.gz", "b") == b"a.gz:777\nb:777\n"
    assert pmux(planner, "--mapper=grep -l 777", "a.gz", "b") == b"a.gz\nb\n"
    assert pmux(planner, "--mapper=wc -l", "a.gz") == b"30000 -\n"


def test_an_unknown_command_gets_a_copy_of_the_text():
    write({"a.gz": packed("gzip")})
    assert pmux("--mapper", script("twice", 'cat "$1" "$1"'), "a.gz") == TEXT * 2


@pytest.mark.parametrize("mapper", ["md5sum", "zcat", "gzip -dc", "zgrep 77", "stat -c %s", "ls"])
def test_commands_that_want_the_stored_file(mapper):
    write({"a.gz": packed("gzip")})
    assert pmux("--mapper", mapper, "a.gz") == shell(f"{mapper} a.gz")


def test_zcat_refuses_plain_text_as_it_would_in_the_shell():
    write({"plain": "text\n"})
    assert "plain" in complaint(1, "--mapper=zcat | grep t", "plain")


def test_raw():
    write({"a.gz": packed("gzip")})
    assert pmux("--raw", "a.gz") == Path("a.gz").read_bytes()


def test_a_leading_zcat_in_a_one_liner_applies_to_each_file():
    write({"a.gz": gzip.compress(b"x\ny"), "b.gz": gzip.compress(b"y\n")})
    assert pmux("--pipe=zcat | sort | uniq -c", "a.gz", "b.gz") == b"      1 x\n      2 y\n"


def test_one_large_file_is_shared_among_slots_in_order():
    shell("seq 3000000 | gzip -1 >big.gz")
    assert pmux("--jobs=4", "--mapper=sed s/1/x/", "--reducer=cksum", "big.gz") == shell(
        "zcat big.gz | sed s/1/x/ | cksum"
    )


OTHER_FORMATS = ["lz4 -c", "lz4 -lc", "xz --format=lzma -c", "compress -c", "zip -q - -", "zstd --long=31 -c"]


@pytest.mark.needs("lz4", "xz", "compress", "zip", "zstd")
@pytest.mark.parametrize("packer", OTHER_FORMATS)
@pytest.mark.parametrize("libraries", ["all", "none"])
def test_other_formats(packer, libraries):
    data = shell(f"{packer} | cat", stdin=TEXT)
    write({"log": data, "cut": data[: len(data) // 2]})
    assert with_libraries(libraries, "log", "-", stdin=data).stdout == TEXT * 2
    if "compress" not in packer:  # which has no checksum
        assert b"cut" in with_libraries(libraries, "cut", status=1).stderr


def with_libraries(libraries, *arguments, **settings):
    hiding = "import sys; sys.modules.update(isal=None, zstandard=None); " * (libraries == "none")
    return execute(sys.executable, "-c", hiding + "from pmux.cli.main import main; main()", *arguments, **settings)


@pytest.mark.needs("lz4")
def test_a_missing_program_is_named():
    write({"log": shell("lz4 -c", stdin=TEXT)})
    assert "lacks the lz4 program" in complaint(1, "--env=PATH=/nowhere", "log")


def test_an_archive_of_several_files_is_for_commands_that_take_its_name():
    with zipfile.ZipFile("two.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", TEXT)
        archive.writestr("b", TEXT)
    assert "several files" in complaint(2, "grep", "777", "two.zip")
    assert pmux("--mapper", script("size", 'wc -c <"$1"'), "two.zip") == shell("wc -c <two.zip")


@pytest.mark.parametrize("libraries", ["all", "none"])
@pytest.mark.parametrize("damage", ["cut", "trailing", "checksum"])
def test_grep_prints_what_a_damaged_file_holds(damage, libraries):
    data = packed("gzip")
    bad = {"cut": data[:40_000], "trailing": data + b"junk", "checksum": data[:-8] + bytes(8)}[damage]
    write({"a": "7\n", "bad.gz": bad, "c": "77\n"})
    for option in ("-h", "-hc"):
        expected = shell(f"for f in a bad.gz c; do zcat -f $f | sed s/junk// | grep {option} 7; done")
        done = with_libraries(libraries, "grep", option, "7", "a", "bad.gz", "c", status=2)
        assert done.stdout == expected and b"bad.gz" in done.stderr


def test_gzip_members_may_begin_and_end_anywhere_in_a_read():
    rng = random.Random(1)
    members = io.BytesIO()
    for number in range(40):
        with gzip.GzipFile("n" * rng.randrange(300), "wb", fileobj=members) as member:
            member.write(b"%d\n" % number * rng.randrange(2) + rng.randbytes(rng.randrange(9000)))
    data = members.getvalue()
    for size in (1, 7, 100, 5000):
        reads = (data[start : start + size] for start in range(0, len(data), size))
        text = b"".join(compressed.decompressed("gzip", compressed.decompressor("gzip"), reads))
        assert text == gzip.decompress(data)


@pytest.mark.parametrize("program", [f"xz --format=lzma --lzma1={how}" for how in ("lc=4", "lc=0,pb=0", "dict=5000")])
def test_lzma_with_other_settings(program):
    write({"log": packed(program)})
    assert pmux("log") == TEXT


@pytest.mark.parametrize("codec", ["lz4", "zstd"])
def test_skippable_frames_come_before_either_format(codec):
    data = b"".join(b"P*M\x18" + size.to_bytes(4, "little") + bytes(size) for size in (10, 100_000)) + packed(codec)
    write({"log": data})
    assert pmux("log") == pmux("-", stdin=data) == TEXT
