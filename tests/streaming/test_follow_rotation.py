"""The scan that follows logs through rotation, a step at a time."""

import errno
import gzip
import os
import shutil
from pathlib import Path

import pytest
from following import append, compress
from scanning import CONTEXT, LONG, Reader, pass_time

from pmux.worker.follow.calls import confirm_logs
from pmux.worker.follow.files import live_name


@pytest.fixture(params=["app.log", "app.log*"])
def reader(request, folder):
    append("app.log", LONG)
    reader = Reader(request.param)
    assert reader.news() == LONG
    return reader


@pytest.fixture
def later(monkeypatch):
    return lambda: pass_time(monkeypatch)


@pytest.mark.parametrize(
    "name",
    ["a.log.1", "a.log.12.gz", "a.log.gz", "a.log-20240131", "a.log.2024-01-31_10.xz", "a-2024-01-31.log", "a.log.old"],
)
def test_names_that_rotation_gives(name):
    assert live_name(f"/v.1/{name}") == "/v.1/a.log"


@pytest.mark.parametrize("name", ["a-2.log", "worker_2", "a.1.log", ".1", "2024-01-31.log"])
def test_names_that_it_does_not(name):
    assert live_name(f"/v/{name}") == f"/v/{name}"


def test_a_line_waits_for_its_end(reader, later):
    append("app.log", "whole\nhal")
    later()
    assert reader.news() == "whole\n"
    append("app.log", "f\n")
    assert reader.news() == "half\n"


@pytest.mark.parametrize("target", ["app.log.1", "something-else", "old/app.log"])
def test_a_renamed_log_is_read_on(reader, target):
    os.mkdir("old")
    append("app.log", "last\n")
    os.rename("app.log", target)
    append("app.log", "first\n")
    assert reader.news() == "last\nfirst\n"
    append(target, "late\n")
    assert reader.news() == "late\n"


@pytest.mark.parametrize("target", ["app.log.1.gz", "app.log.gz", "app.older.gz", "old/app.log.1.gz"])
def test_a_compressed_log_is_read_to_its_end(reader, target):
    os.mkdir("old")
    append("app.log", "last\n")
    compress("app.log", target)
    append("app.log", "first\n")
    assert reader.news() == "last\nfirst\n"
    os.rename(target, "app.log.2.gz")
    assert reader.news() == ""


def test_compression_seen_at_every_step(reader, later):
    os.rename("app.log", "app.log.1")
    append("app.log", "")
    data = gzip.compress(LONG.encode())
    for part in (b"", data[:1], data[1:20], data[20:1000], data[1000:]):
        append("app.log.1.gz", part)
        assert reader.news() == ""
    later()
    assert reader.news() == ""
    os.unlink("app.log.1")
    assert (reader.news(), reader.problems, reader.notes) == ("", [], [])


def test_a_file_that_another_client_has_removed_is_still_listed(reader, monkeypatch):
    def stale_open(path, flags, real=os.open):
        if path.endswith("/app.log"):
            raise OSError(errno.ESTALE, "Stale file handle")
        return real(path, flags)

    append("app.log.1.gz", gzip.compress(LONG.encode()))
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", stale_open)
        assert reader.news() == ""
    os.unlink("app.log")
    assert reader.news() == ""


def test_generations_that_came_and_went_unseen(reader):
    append("app.log", "last\n")
    compress("app.log", "app.log.3.gz")
    append("app.log.2", "second\n")
    compress("app.log.2")
    append("app.log.1", "third\n")
    append("app.log", "fourth\n")
    assert sorted(reader.news().split()) == ["fourth", "last", "second", "third"]


def test_logs_rotated_before_the_start_are_left_alone(folder):
    append("app.log.1", "before\n")
    append("app.log", "a\n")
    reader = Reader("app.log")
    assert reader.news() == "a\n"
    compress("app.log.1", "app.log.2.gz")
    os.rename("app.log", "app.log.1")
    append("app.log", "b\n")
    assert reader.news() == "b\n"


def test_generations_with_the_same_text_all_count(folder):
    append("app.log", "a\n")
    reader = Reader("app.log*")
    assert reader.news() == "a\n"
    for number in range(1, 4):
        compress("app.log", f"app.log.{number}.gz")
        append("app.log", "a\n")
        assert reader.news() == "a\n"


def test_copy_and_truncate(reader):
    append("app.log", "last\n")
    shutil.copy("app.log", "app.log.1")
    os.truncate("app.log", 0)
    append("app.log", "first\n" + LONG)
    assert reader.news() == "last\nfirst\n" + LONG
    assert reader.notes == ["it was truncated; reading it again from its start"]


def test_a_copy_shorter_than_what_was_read(reader):
    shutil.copy("app.log", "app.log.1")
    append("app.log", "between\n")
    assert reader.news() == "between\n"
    os.truncate("app.log", 0)
    assert reader.news() == ""


def test_a_longer_version_put_in_its_place(reader):
    append("draft", LONG + "more\n")
    os.rename("draft", "app.log")
    assert reader.news() == "more\n"


def test_a_log_that_goes_and_comes_back(reader):
    os.makedirs("far/away")
    os.rename("app.log", "far/away/app.log")
    assert (reader.news(), reader.notes) == ("", ["it has gone; what was read of it stays counted"])
    append("far/away/app.log", "more\n")
    os.rename("far/away/app.log", "app.log")
    assert reader.news() == "more\n"


def test_a_rotated_log_gives_up_its_unfinished_line(reader, later):
    append("app.log", "unfinished")
    os.rename("app.log", "app.log.1")
    assert reader.news() == ""
    later()
    assert reader.news() == "unfinished"


def test_a_link_that_is_pointed_elsewhere(folder):
    append("one", "a\n")
    os.symlink("one", "current")
    reader = Reader("current")
    assert reader.news() == "a\n"
    append("one", "b\n")
    append("two", "c\n")
    os.unlink("current")
    os.symlink("two", "current")
    assert reader.news() == "b\nc\n"


def test_members_appended_to_a_compressed_file(folder):
    reader = Reader("app.gz")
    for text in ("a\n", "b\n"):
        append("app.gz", gzip.compress(text.encode()))
        assert reader.news() == text


def test_a_damaged_file_is_a_problem_once_it_is_old(folder, later):
    append("app.gz", gzip.compress(LONG.encode())[:-9])
    reader = Reader("app.gz")
    assert (reader.news(), reader.problems) == ("", [])
    later()
    assert (reader.news(), reader.problems) == ("", [("app.gz", "damaged gzip data: the file ends too soon")])


def test_a_backlog_comes_in_rounds_of_whole_lines(folder):
    append("a", LONG)
    append("b.gz", gzip.compress(b"packed\n"))
    append("c", LONG)
    reader = Reader("*")
    rounds = [reader.scan(budget=1000)]
    while reader.behind:
        rounds.append(reader.scan(budget=1000))
    assert "".join(rounds) == LONG + "packed\n" + LONG
    assert all(text.endswith("\n") and len(text) < 1020 for text in rounds)


@pytest.mark.parametrize(
    ("change", "holds"),
    [
        (lambda: append("app.log", "more\n"), True),
        (lambda: os.rename("app.log", "app.log.1"), False),
        (lambda: Path("app.log").write_text(LONG.upper()), False),
    ],
)
def test_a_round_is_confirmed_only_if_its_files_stayed(reader, change, holds):
    change()
    assert confirm_logs(CONTEXT, reader.rows)[0] is holds
