"""--follow on other hosts' files, and on GlusterFS."""

import os
import signal
import subprocess

import pytest
from following import COUNTING, append, compress, following, text_of
from harness import PMUX, complaint, eventually
from job_tools import descendants, kill_together, script, send


@pytest.fixture
def rsh(folder):
    """Each host is a folder, and is down while that holds a file named `down`."""
    body = f'export HOME={folder}/$1; cd || exit; [ ! -e down ] || exit; echo $$ >pid; exec bash -c "$2"'
    return f"--rsh={script('rsh', body)}"


def test_each_hosts_logs_outlast_a_rotation_and_an_outage(rsh):
    job = (rsh, "--state=state", *COUNTING, "h[1-2]:*.log")
    append("h1/app.log", "a\n")
    append("h2/app.log", "a\nb\n")
    with following(*job) as follower:
        follower.counts(a=2, b=1)
        append("h2/down", "")
        worker = int(text_of("h2/pid"))
        kill_together([worker, *descendants(worker)])
        follower.says("lost h2")
        append("h2/app.log", "b\n")
        compress("h2/app.log")
        append("h1/new.log", "c\n")
        follower.counts(a=2, b=1, c=1)
        os.unlink("h2/down")
        follower.counts(a=2, b=2, c=1)
    append("h2/app.log", "d\n")
    with following(*job) as follower:
        follower.counts(a=2, b=2, c=1, d=1)
    assert "h3:*.log: cannot be listed" in complaint(1, "--follow", rsh, "h3:*.log")


def test_grep_names_the_host(rsh):
    append("h1/app.log", "x\ny\n")
    with following(rsh, "x", "h1:app.log", program=(PMUX, "grep")) as follower:
        follower.prints("h1:app.log:x\n")


def test_mappers_run_on_the_named_hosts(rsh):
    append("log", "a\n")
    os.mkdir("h1")
    mapper = "--mapper=sed s/^/$PMUX_HOST/"
    with following(rsh, "--hosts=h1", mapper, "--split=1M", *COUNTING, "log", "-", stdin=subprocess.PIPE) as follower:
        follower.counts(h1a=1)
        for count in (1, 2):
            os.write(follower.process.stdin.fileno(), b"b\n")
            follower.counts(h1a=1, h1b=count)


@pytest.mark.parametrize(("volume", "options"), [("dist", ()), ("repl", ("--hosts=n[1-3]",))])
def test_another_clients_writes_on_glusterfs(cluster, volume, options):
    append("app.log", "a\n")
    top = cluster.upload(volume, "app.log")
    on_client = (cluster.script, "on", "client", PMUX)
    with following(*options, *COUNTING, f"{top}/*.log", program=on_client) as follower:
        processes = eventually(lambda: descendants(follower.process.pid))
        try:
            follower.counts(a=1)
            cluster.on("n2", "bash", "-c", 'cd "$0"; echo a >>app.log; echo b >new.log', top)
            follower.counts(a=2, b=1)
            rotation = 'cd "$0"; echo c >>app.log; mv app.log app.log.1; echo d >app.log; gzip app.log.1'
            cluster.on("n2", "bash", "-c", rotation, top)
            follower.counts(a=2, b=1, c=1, d=1)
        finally:
            send(processes, signal.SIGTERM)


def test_a_hosts_logs_are_synced_and_its_script_is_edited(rsh):
    append("h1/logs/app.log", "a\n")
    append("h1/patterns", "a\nb\n")
    job = (rsh, "--state=state", "--mapper=grep -f ~/patterns", "--split=1M", *COUNTING, "h1:logs")
    with following(*job) as follower:
        follower.counts(a=1)
        append("h1/logs/app.log.tmp", "a\nb\n")
        append("h1/logs/other.log", "b\n")
        follower.counts(a=1, b=1)
        os.rename("h1/logs/app.log.tmp", "h1/logs/app.log")
        follower.counts(a=1, b=2)
    append("h1/patterns", "c\n")
    assert "~/patterns has changed on h1" in complaint(2, "--follow", *job)
