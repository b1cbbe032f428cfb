"""Logs that are replaced by copies of themselves: by rsync, by editors, and from backups."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from following import append, compress
from harness import execute
from scanning import LONG, Reader, pass_time

from pmux.worker.follow import text as tail_text

LOG = "logs/app.log"


@pytest.fixture(params=["a\nb\n", LONG], ids=["short", "long"])
def text(request):
    return request.param


@pytest.fixture(params=["logs", "logs/app.log*", LOG])
def reader(request, folder, text):
    append(LOG, text)
    reader = Reader(request.param)
    assert reader.news() == text
    return reader


@pytest.mark.parametrize("name", [".app.log.Xq3zBa", ".app.log.qwerty", "app.log.tmp", "sedAb12Cd", "tmp.x", "other"])
def test_a_draft_that_is_renamed_over_the_log(reader, text, name, monkeypatch):
    if name != "other":
        pass_time(monkeypatch)
    for part in ("", text[:2], text[2:], "more\n"):
        append(f"logs/{name}", part)
        assert reader.news() == ""
    os.rename(f"logs/{name}", LOG)
    assert reader.news() == "more\n"
    pass_time(monkeypatch)
    assert (reader.news(), reader.notes) == ("", [])


def test_files_that_only_look_like_drafts_count(folder, text, monkeypatch):
    append(LOG, text)
    append("logs/twin.log", text)
    append("logs/.named.Xq3zBa", "named\n")
    reader = Reader("logs", "logs/.named.Xq3zBa")
    assert reader.news() == text * 2 + "named\n"
    append("logs/own.tmp", "own\n")
    append("logs/.hidden.errors", "own\n")
    assert reader.news() == "own\n" * 2
    shutil.copy(LOG, "logs/copy.log")
    pass_time(monkeypatch)
    assert reader.news() == text


def test_a_new_file_that_is_put_in_place_is_not_a_rotated_one(folder, monkeypatch):
    append("logs/app.log.part", "a\nhal")
    reader = Reader("logs")
    assert reader.news() == "a\n"
    os.rename("logs/app.log.part", LOG)
    pass_time(monkeypatch)
    assert reader.news() == ""
    append(LOG, "f\n")
    assert reader.news() == "half\n"


def test_an_editor_saves_by_renaming(reader, text, monkeypatch):
    append("logs/.app.log.swp", "b0VIM\n")
    os.rename(LOG, f"{LOG}~")
    for part in ("", text[:2], text[2:]):
        append(LOG, part)
        assert reader.news() == ""
    append(LOG, "more\n")
    assert reader.news() == "more\n"
    pass_time(monkeypatch)
    assert reader.news() == ""
    os.unlink(f"{LOG}~")
    assert (reader.news(), reader.notes) == ("", [])


@pytest.mark.parametrize("text", [LONG], ids=["long"])
def test_a_log_is_removed_and_written_again(reader, text):
    with open(LOG):  # so that the new file has another inode
        os.unlink(LOG)
        for part in ("", text[:500], text[500:]):
            append(LOG, part)
            assert reader.news() == ""
    append(LOG, "more\n")
    assert reader.news() == "more\n"


@pytest.mark.parametrize("has_generations", [True, False])
def test_another_log_takes_the_inode(reader, has_generations, monkeypatch):
    if not has_generations:
        monkeypatch.setattr(tail_text.Text, "generation", 0)
    append(LOG, "last\n")
    compress(LOG, f"{LOG}.1.gz")
    append(LOG, LONG.upper())
    assert reader.news() == "last\n" + LONG.upper()


def test_a_truncated_log_grows_again_with_the_same_text(reader, text, monkeypatch):
    append(LOG, "last\n")
    shutil.copy(LOG, f"{LOG}.1")
    Path(LOG).write_text(text + "first\n")
    pass_time(monkeypatch)
    assert sorted(reader.news().splitlines()) == sorted(f"last\n{text}first\n".splitlines())


def test_a_mirror_brings_the_rotated_log_after_the_new_one(reader, text):
    append("new", "first\n")
    os.rename("new", LOG)
    assert reader.news() == "first\n"
    append(f"{LOG}.1", text + "last\n")
    assert reader.news() == "last\n"


@pytest.mark.needs("rsync")
@pytest.mark.parametrize("options", [[], ["--inplace"], ["--append"], ["--delay-updates"], ["--partial", "-b"]])
def test_rsync(folder, options, monkeypatch):
    os.mkdir("logs")
    reader, written, read = Reader("logs"), "", ""
    for turn in range(3):
        if turn == 2 and not options:
            os.rename("source/app.log", "source/app.log.1")
        lines = "".join(f"{turn} {number:040}\n" for number in range(3000))
        append("source/app.log", lines)
        written += lines
        with subprocess.Popen(["rsync", "-a", "--bwlimit=1500", *options, "source/", "logs"]) as rsync:
            while rsync.poll() is None:
                read += reader.scan()
                time.sleep(0.002)
        assert rsync.returncode == 0
        read += reader.news()
    pass_time(monkeypatch)
    assert read + reader.news() == written


@pytest.mark.needs("vim")
def test_vim(reader, monkeypatch):
    execute("vim", "-esN", "-u", "NONE", "-i", "NONE", "+set backup backupskip= bkc=no", "+$put ='more'", "+wq", LOG)
    assert os.path.exists(f"{LOG}~")
    pass_time(monkeypatch)
    assert reader.news() == "more\n"


@pytest.mark.parametrize("link", ["current", "current/app.log"])
def test_a_link_leaves_its_old_file_to_be_read_to_the_end(folder, link, monkeypatch):
    def point_at(release):
        os.symlink(release if "/" in link else f"{release}/app.log", "link")
        os.rename("link", "current")

    os.mkdir("far")
    append("far/one/app.log", "a\n")
    point_at("far/one")
    reader = Reader(link)
    assert reader.news() == "a\n"
    append("far/one/app.log", "b\n")
    append("far/two/app.log", "c\n")
    point_at("far/two")
    assert reader.news() == "b\nc\n"
    append("far/one/app.log", "unfinished")
    pass_time(monkeypatch)
    assert reader.news() == "unfinished"
