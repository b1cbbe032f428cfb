"""`pmux install`, with no package index."""

import os
import signal
from pathlib import Path

import pytest
from harness import complaint, eventually, shell, write
from install_harness import Hosts, wheel, wheels
from job_tools import finished, started

from pmux.engine.wheels import HostKind, wheels_for
from pmux.errors import PmuxError


@pytest.fixture
def hosts(folder):
    return Hosts()


def test_hosts_with_and_without_the_real_libraries_share_a_job(hosts):
    assert hosts.pmux("install", "--hosts=with").startswith("with: installed isal ")
    with_them, without = hosts.pmux("--status", "--hosts=with,without").splitlines()
    assert with_them.endswith(", fast libraries") and "standard library only" in without
    shell('rm -r "$1"/numpy/__pycache__', hosts.current("with"))
    [name] = write({"log": "".join(f"GET /{number * 7919 % 5003} 200\n" for number in range(2_500_000))})
    line = "cut -d' ' -f2 | sort | uniq -c"
    job = ["--hosts=with,without", "--jobs=1", "--ff=2", f"--pipe={line}", name, name]
    assert hosts.pmux(*job).encode() == shell(f"cat log log | {line}")
    assert list(hosts.current("with").glob("numpy/__pycache__/__init__.*"))  # the job has imported it from there


def test_a_second_run_sends_nothing_but_mends_damage(hosts):
    install = ["install", "--hosts=a", wheels("one")]
    versions = "isal 1.7.0, numpy 2.0.0, stringzilla 4.0.0, zstandard 0.23.0\n"
    assert hosts.pmux(*install) == f"a: installed {versions}"
    assert hosts.pmux(*install) == f"a: already has {versions}"
    assert {path.stat().st_mode & 0o77 for path in (hosts.lib("a").parent, *hosts.lib("a").rglob("*"))} == {0}
    (hosts.current("a") / "isal/igzip_lib.py").unlink()
    assert hosts.pmux(*install) == f"a: installed {versions}"
    assert (hosts.current("a") / "isal/igzip_lib.py").exists()


def test_an_upgrade_keeps_the_edition_that_running_jobs_have_and_no_older(hosts):
    editions = []
    for version in ("2.0.0", "2.1.0", "2.2.0"):
        assert f"numpy {version}" in hosts.pmux("install", "--hosts=a", wheels(version, numpy=version))
        editions.append(hosts.current("a"))
    assert [edition.exists() for edition in editions] == [False, True, True]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import no_such_module", "ModuleNotFoundError: No module named 'no_such_module'"),
        ("import os; os.kill(os.getpid(), 9)", "the import was killed by signal 9"),
    ],
)
def test_libraries_that_do_not_work_leave_the_earlier_ones(hosts, code, cause):
    hosts.pmux("install", "--hosts=a", wheels("good"))
    before = hosts.files("a")
    text = hosts.pmux("install", "--hosts=a", wheels("bad", numpy="2.1.0", code=code), status=1)
    assert text.startswith(f"pmux: a: the libraries do not work there: {cause}")
    assert hosts.files("a") == before and len(os.listdir(hosts.lib("a"))) == 2


def test_a_damaged_wheel_is_named(hosts):
    option = wheels("damaged", code="# intact")
    [path] = Path("damaged").glob("numpy*")
    path.write_bytes(path.read_bytes().replace(b"intact", b"broken"))
    assert f"pmux: a: cannot unpack {path.name}: Bad CRC" in hosts.pmux("install", "--hosts=a", option, status=1)
    assert os.listdir(hosts.lib("a")) == []


def test_members_go_where_wheels_mean_them_to_and_stay_in_the_folder(hosts):
    members = {"numpy-2.0.0.data/platlib/beside.py": "", "../../stray": ""}
    hosts.pmux("install", "--hosts=a", wheels("odd", code="import beside", extra=members))
    assert list(hosts.top.rglob("stray")) == [hosts.current("a") / "stray"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_install_leaves_the_earlier_one_and_the_next_tidies_up(hosts, number):
    hosts.pmux("install", "--hosts=a", wheels("old"))
    before = hosts.files("a")
    stall = f"import os, time; open('{hosts.top}/reached', 'w').write(str(os.getpid())); time.sleep(200)"
    install = ["install", "--hosts=a", wheels("slow", numpy="2.1.0", code=stall), *hosts.options]
    with started(*install, program=hosts.program) as process:
        trial = eventually(lambda: Path("reached").exists() and Path("reached").read_text())
        process.send_signal(number)
        assert finished(process)[0] == (130 if number == signal.SIGINT else -number)
    eventually(lambda: shell('ps -o stat= -p "$1"', trial, status=None)[:1] in (b"", b"Z"))
    assert hosts.files("a") == before
    assert "fast libraries" in hosts.pmux("--status", "--hosts=a")
    hosts.pmux("install", "--hosts=a", wheels("new", numpy="2.2.0"))
    assert len(os.listdir(hosts.lib("a"))) == 3


def test_hosts_that_share_a_home_and_one_that_is_down(hosts):
    text = hosts.pmux("install", "--hosts=nfs.[1-4],down", wheels("one"), status=1)
    assert text.count(": installed") == 4 and "pmux: down: cannot start a worker" in text
    assert len(os.listdir(hosts.lib("nfs"))) == 2 and (hosts.current("nfs") / "numpy").is_dir()


def test_a_folder_that_others_can_write_to_is_neither_used_nor_filled(hosts):
    install = ["install", "--hosts=a", wheels("one")]
    hosts.pmux(*install)
    hosts.lib("a").chmod(0o777)
    assert "standard library only" in hosts.pmux("--status", "--hosts=a")
    assert "other users can write to" in hosts.pmux(*install, status=1)


def test_wheels_are_chosen_for_the_host_not_for_this_machine(folder):
    tags = {
        "2.0.1": "cp39-cp39-manylinux2014_aarch64",
        "2.0.2": "cp39-cp39-manylinux_2_28_aarch64",
        "2.0.3": "cp39-abi3-musllinux_1_1_aarch64",
        "2.0.4": "cp313-cp313-manylinux_2_24_x86_64",
    }
    wheels("all", tag="cp39-cp39-win_amd64")
    for version, tag in tags.items():
        wheel("all", "numpy", version, tag)
    kinds = [
        HostKind((3, 9, 2), "aarch64", (2, 17)),
        HostKind((3, 9, 2), "aarch64", (2, 31)),
        HostKind((3, 12, 0), "aarch64", ()),
        HostKind((3, 13, 1), "x86_64", (2, 36)),
    ]
    assert [wheels_for(kind, folder, "all")[1].name.split("-")[1] for kind in kinds] == list(tags)


def test_with_no_index_the_message_names_the_host_and_the_way_out(folder, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(PmuxError, match=r"no libraries for Python 3\.9\.2 on s390x with glibc 2\.17 .* --wheels"):
        wheels_for(HostKind((3, 9, 2), "s390x", (2, 17)), folder)


def test_wrong_usage(folder):
    assert "no hosts: give --hosts" in complaint(2, "install")
    assert "--wheels missing: not a folder" in complaint(2, "install", "--hosts=localhost", "--wheels=missing")
