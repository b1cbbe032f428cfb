"""Datums do not meet in /tmp or the working folder, whoever runs them and wherever."""

import os
import socket
import tempfile
from pathlib import Path

import pytest
from harness import PROJECT, complaint, execute, is_running, shell, write
from job_tools import long_sleep
from pipeline_harness import fails, last_counts, lines, pfs, repo, run, spec

pytestmark = pytest.mark.usefixtures("folder")
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
NO_MOUNTS = ["setpriv", "--bounding-set=-sys_admin"]  # root, as in a container
# The kernel refuses a user namespace to a process in a chroot.
NO_NAMESPACES = ["unshare", "-m", "sh", "-c", 'mount --rbind / /srv && exec chroot /srv env -C "$PWD" "$@"', "sh"]
USERS = {"root": [], "nobody": NOBODY, "confined root": NO_MOUNTS, "confined nobody": NO_NAMESPACES + NOBODY}
ONE = {"parallelism_spec": {"constant": 1}}


@pytest.fixture
def tmp():
    with tempfile.TemporaryDirectory(prefix="pmux-test-", dir="/tmp") as top:
        os.chmod(top, 0o755)
        yield top


@pytest.fixture
def count():
    """Stands for /tmp/count, which the tests must not take from the machine's users."""
    yield (path := f"/tmp/count-{os.urandom(4).hex()}")
    Path(path).unlink(missing_ok=True)


@pytest.fixture
def sshd(folder, monkeypatch):
    monkeypatch.syspath_prepend(PROJECT / "tests/hosts")
    from loopback import Servers

    servers = Servers()
    yield servers
    for server in servers.started:
        server.crash()


def word_count(count):
    """A reducer in the manner of Pachyderm's example, and the totals that it must give."""
    write({f"repos/map/w{number}": "1\n" * number for number in range(1, 13)})
    script = f"""for word in /pfs/map/*; do
        awk '{{total += $1}} END {{print total}}' $word >{count}; cp {count} total; sleep 0.02
        cmp {count} total && mv {count} /pfs/out/${{word##*/}}
    done"""
    return spec("reduce", script, pfs("map")), {f"w{number}": f"{number}\n" for number in range(1, 13)}


@pytest.mark.parametrize("hosts", [[], ["--hosts=h1,h2"]], ids=["local", "ssh"])
@pytest.mark.parametrize("user", USERS)
def test_the_word_count_reducer(user, hosts, count, unprivileged_pmux, sshd):
    job, totals = word_count(count)
    for name in ("h1", "h2") if hosts else ():
        words = " ".join(f"'{word}'" for word in USERS[user])
        sshd.start(name, f'ForceCommand {words} sh -c "$SSH_ORIGINAL_COMMAND"', client="User root")
    uid = 65534 if "nobody" in user else 0
    shell('chown -R "$1:$1" "${PWD%/*}"', str(uid))
    done = execute(*USERS[user], unprivileged_pmux, "pipeline", "run", "--repos=repos", "--jobs=4", *hosts, job)
    assert repo("reduce") == totals and os.stat("repos/reduce/w1").st_uid == uid
    if "confined" in user:
        assert b"datums cannot be isolated, and run one at a time, on " in done.stderr
    else:
        assert done.stderr == b"" and not os.path.exists("total")


def test_each_datum_starts_from_what_the_host_has(count, tmp):
    write({"repos/in/a": "a", "repos/in/b": "b", "kept": "k", "sub/gone": "g", "../above": "^"})
    write({count: "old", f"{tmp}/table": "t"})
    places = f"{count} {tmp}/table kept sub/new $PWD/new"
    script = f"cat $in >>{count}; tee -a {places} <$in >/dev/null; cat {places} sub/gone ../above >>/pfs/out/all"
    run(spec("p", f"{script}; rm -r sub; mkdir /made", **ONE))
    assert repo("p") == {"all": "aatakaaag^bbtbkbbbg^"}
    assert shell(f"cat {count} {tmp}/table kept sub/*") == b"oldtkg"
    assert not os.path.exists("new") and not os.path.exists("/made")


def test_a_script_in_a_file_has_a_real_pfs():
    write({"repos/in/a": "", "work": "echo $PFS $in $(find /pfs -type f -name a) >/pfs/out/seen"})
    os.chmod("work", 0o755)
    run(spec("p", "", transform={"cmd": ["./work"]}))
    assert repo("p") == {"seen": "/pfs /pfs/in/a /pfs/in/a\n"}


@pytest.mark.parametrize("user", ["root", "nobody"])
@pytest.mark.parametrize("start", ["", "odd, name:\\x", "..", "/"])
def test_everything_may_lie_under_tmp(user, start, tmp, unprivileged_pmux):
    here = os.path.normpath(os.path.join(tmp, start))
    os.makedirs(here, exist_ok=True)
    scratch = f"{os.path.basename(tmp)}.x"
    write({f"{tmp}/repos/in/{name}": name * 200_000 for name in "ab"})
    write({f"{tmp}/work.sh": f"head -c1 $in >>{scratch}; cat {scratch} >>$PFS/out/all"})
    job = spec("p", "", transform={"cmd": ["sh", os.path.relpath(f"{tmp}/work.sh", here)]}, **ONE)
    shell('chown -R "$1:" "$2" "$HOME"', user, tmp)
    options = [f"--repos={tmp}/repos", f"--tmp-dir={tmp}/scratch", os.path.abspath(job)]
    done = execute("env", "-C", here, *USERS[user], unprivileged_pmux, "pipeline", "run", *options, status=None)
    if (user, start) == ("nobody", "/"):  # only root may look beneath the mounts in a folder
        assert b"Permission denied" in done.stderr and done.returncode == 1
    else:
        assert (done.stderr, repo("p", f"{tmp}/repos")) == (b"", {"all": "ab"})
    assert not os.path.exists(f"{here}/{scratch}") and not os.listdir(f"{tmp}/scratch")


def test_files_of_other_users_can_be_written_as_before(count, unprivileged_pmux):
    write({"repos/in/a": "a", "repos/in/b": "b", "notes": "n", "sub/deep/x": "", count: "root's"})
    shell('chmod -R a+rwX . "$HOME"')
    script = f"tee -a notes sub/deep/y <$in >{count}; cat notes sub/deep/y {count} >/pfs/out/all; id -u >/pfs/out/id"
    done = execute(*NOBODY, unprivileged_pmux, "pipeline", "run", "--repos=repos", spec("p", script, **ONE))
    assert (done.stderr, repo("p")) == (b"", {"all": "naaanbbb", "id": "65534\n" * 2})
    assert lines("notes") == ["n"]


def test_links_to_private_files_are_followed(count):
    write({"repos/in/a": "a", "repos/in/b": "b"})
    script = f"mkdir d; tee d/f <$in >{count}; ln -s $PWD/d /pfs/out; ln -s {count} /pfs/out/t; ln -s t /pfs/out/u"
    run(spec("p", script, **ONE))
    assert repo("p") == {"d/f": "ab", "t": "ab", "u": "ab"}


def test_a_socket_in_tmp_can_be_reached(count):
    write({"repos/in/a": ""})
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(count)
        server.listen()
        code = f"import socket; s = socket.socket(socket.AF_UNIX); s.connect('{count}'); s.send(b'hello')"
        run(spec("p", code, transform={"cmd": ["python3"]}))
        with server.accept()[0] as connection:
            assert connection.recv(9) == b"hello"


@pytest.mark.parametrize("options", [[], ["--in-turn"]])
def test_a_background_process_ends_with_its_datum(options):
    write({"repos/in/a": "", "repos/in/b": ""})
    sleep = long_sleep()
    script = f"pgrep -cfx '{sleep}' >/pfs/out/others; {sleep} &"
    run(spec("p", script, **ONE), *options)
    assert repo("p") == {"others": "0\n0\n"} and not is_running(sleep)


def test_waiting_for_a_turn_is_not_timed():
    write({f"repos/in/{number}": "" for number in range(8)})
    script = "mkdir busy && sleep 0.3 && rmdir busy && echo >>runs"
    run(spec("p", script, datum_timeout="1500ms", datum_tries=1), "--in-turn", "--jobs=8")
    assert len(lines("runs")) == 8


def test_signals_and_the_death_of_the_server():
    write({"repos/in/a": ""})
    assert "`bash` was killed by signal 15" in fails(1, spec("p", "kill 0", datum_tries=1))
    assert "was killed" in fails(1, spec("p", "kill -9 $PPID; sleep 98.6", datum_tries=1))
    assert not is_running("sleep 98.6")


def test_the_callers_tmpdir_is_passed():
    write({"repos/in/a": ""})
    run(spec("p", "echo $TMPDIR >/pfs/out/seen"), "--env=TMPDIR=/tmp")
    assert repo("p") == {"seen": "/tmp\n"}


@pytest.mark.parametrize(
    "transform",
    [
        {"cmd": ["env", "A=b", "bash", "work.sh"]},
        {"cmd": ["/usr/bin/env", "-S", "bash work.sh"]},
        {"cmd": ["bash", "-euo", "pipefail", "work.sh"]},
        {"cmd": ["timeout", "60", "nice", "-n", "1", "sh", "./work.sh"]},
        {"cmd": ["sh", "-c", "cd . && sh work.sh"]},
        {"cmd": ["sh"], "stdin": [". $PWD/work.sh"]},
        {"cmd": ["sh"], "stdin": ['sh "$S"'], "env": {"S": "work.sh"}},
        {"cmd": ["python3"], "stdin": ["import os", "os.execlp('sh', 'sh', 'work.sh')"]},
    ],
)
def test_an_edited_script_is_noticed(transform):
    write({"repos/in/a": ""})
    job = spec("p", "", transform=transform)
    for text, processed in ("1", 1), ("1", 0), ("2", 1):
        write({"work.sh": f"echo {text} >$PFS/out/a"})
        run(job)
        assert repo("p") == {"a": f"{text}\n"} and last_counts("p") == (processed, 1 - processed)


def test_named_variables_count_and_scratch_files_do_not():
    write({"repos/in/a": ""})
    job = spec("p", "echo $WORD $RANDOM >scratch; cut -c1 scratch >/pfs/out/a")
    for word, processed in ("x", 1), ("x", 0), ("y", 1):
        run(job, "--in-turn", env={"WORD": word})
        assert repo("p") == {"a": f"{word}\n"} and last_counts("p") == (processed, 1 - processed)


def test_a_glob_that_matches_nothing():
    write({"repos/in/a.csv": "1", "repos/in/b.txt": "2"})

    def said(status, glob, *options):
        job = spec("p", "cp $in /pfs/out", pfs(glob=glob))
        return complaint(status, "pipeline", "run", "--repos=repos", job, *options)

    assert said(0, "/*.cvs") == "pmux: p: the glob /*.cvs matches nothing in in\n"
    assert said(0, "/*.csv") == ""
    assert "matches nothing in in, so p is left as it was" in said(1, "/*.cvs")
    assert repo("p") == {"a.csv": "1"}
    os.unlink("repos/in/a.csv")
    assert "matches nothing" in said(0, "/*.csv") and repo("p") == {}
    assert said(0, "/*") == "" and repo("p") == {"b.txt": "2"}
    assert "matches nothing" in said(0, "/*.csv", "--reprocess") and repo("p") == {}
