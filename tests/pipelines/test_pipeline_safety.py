"""Failures, kills, other runs and other people's folders."""

import contextlib
import os
import random
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest
from harness import PMUX, complaint, eventually, pmux, shell, write
from pipeline_harness import fails, last_counts, lines, log, pfs, repo, run, spec, start

pytestmark = pytest.mark.usefixtures("folder")
COPY = "cp $in /pfs/out"


@contextlib.contextmanager
def running(*arguments, **settings):
    with start(*arguments, **settings) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_failure_keeps_the_last_version_and_the_finished_datums():
    write({"repos/in/a": "1", "repos/in/b": "2"})
    specs = [
        spec("p", f"{COPY}; ! grep bad $in", parallelism_spec={"constant": 1}),
        spec("after", "cp $p /pfs/out", pfs("p")),
        spec("beside", COPY),
    ]
    run(*specs)
    write({"repos/in/a": "3", "repos/in/b": "bad"})
    message = fails(1, *specs)
    assert "pipeline p: in/b on " in message and "`bash` ended with status 1" in message and "not run: after" in message
    assert repo("p") == repo("after") == {"a": "1", "b": "2"} and repo("beside") == {"a": "3", "b": "bad"}
    assert log("p")[-1]["state"] == "failed" and "in/b" in log("p")[-1]["error"]
    write({"repos/in/b": "4"})
    run(*specs)
    assert repo("after") == {"a": "3", "b": "4"} and last_counts("p") == (1, 1)


def test_each_try_starts_afresh():
    write({"repos/in/a": "1"})
    script = "cd HERE; echo >>tries; cat $in >>/pfs/out/a; echo spoilt >$in; [ $(wc -l <tries) = 4 ]"
    fails(1, spec("p", script))
    assert len(lines("tries")) == 3
    os.unlink("tries")
    run(spec("p", script, datum_tries=4))
    assert repo("p") == {"a": "1"}


def test_accepted_statuses_timeouts_and_missing_programs():
    write({"repos/in/a": "1"})
    run(spec("p", f"{COPY}; exit 7", transform={"accept_return_code": [7]}))
    assert "in/a on " in (message := fails(1, spec("p", "sleep 100", datum_timeout="200ms", datum_tries=1)))
    assert "timed out after 0.2 s" in message
    assert "no-such-program: not found" in fails(1, spec("p", "", transform={"cmd": ["no-such-program"]}))
    assert repo("p") == {"a": "1"}


def test_an_input_that_changes_under_the_run_is_not_remembered_wrongly():
    write({"repos/in/a": "1", "repos/in/b": "x" * 200_000})
    script = "cd HERE; [ -e done ] || { touch done; printf y >repos/in/b; }; head -c1 $in >/pfs/out/${in##*/}"
    job = spec("p", script, parallelism_spec={"constant": 1})
    run(job)
    assert repo("p") == {"a": "1", "b": "y"}
    write({"repos/in/b": "x" * 200_000})
    run(job)
    assert repo("p") == {"a": "1", "b": "x"}
    assert "in/b keeps changing" in fails(1, spec("p", "echo >>HERE/repos/in/b", pfs(glob="/b")))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_is_resumed(number):
    write({"repos/in/a": "1", "repos/in/b": "2"})
    job = spec("p", f"{COPY}; if grep -q 4 $in && [ ! -e HERE/go ]; then sleep 100; fi")
    run(job)
    write({"repos/in/a": "3", "repos/in/b": "4"})
    with running(job) as process:
        eventually(lambda: [(entry["state"], entry["processed"]) for entry in log()][1:] == [("running", 1)])
        process.send_signal(number)
        process.wait()
    assert repo("p") == {"a": "1", "b": "2"}
    eventually(lambda: log()[-1]["state"] == "interrupted")
    os.mkdir("go")
    run(job)
    assert repo("p") == {"a": "3", "b": "4"} and last_counts("p") == (1, 1)


def test_a_kill_at_any_moment_leaves_a_whole_version():
    chance = random.Random(3)
    job = spec("p", "read text <$in; for n in {1..400}; do echo $text >/pfs/out/$n; done")

    def is_whole(text):
        return repo("p") == dict.fromkeys(map(str, range(1, 401)), text)

    write({"repos/in/a": "0"})
    began = time.monotonic()
    run(job)
    whole_run = time.monotonic() - began
    for version in range(1, 9):
        write({"repos/in/a": str(version)})
        with running(job):
            time.sleep(whole_run * chance.uniform(0.5, 1.1))
        assert is_whole(repo("p")["1"])
    run(job)
    assert is_whole("8\n")


def test_runs_at_once_process_each_datum_once():
    files = {str(number): str(number) for number in range(20)}
    write({f"repos/in/{name}": text for name, text in files.items()})
    job = spec("p", f"echo >>HERE/runs; {COPY}")
    processes = [start(job) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert repo("p") == files and len(lines("runs")) == 20


@pytest.mark.parametrize("making", ["mkdir repos/p; echo mine >repos/p/a", "ln -s in repos/p"])
def test_only_repos_that_pmux_made_are_replaced(making):
    write({"repos/in/a": "mine\n"})
    shell(making)
    assert "was not made by pmux" in fails(1, spec("p", "touch HERE/ran"))
    assert repo("p") == {"a": "mine\n"} and not os.path.exists("ran")


def test_an_edited_output_is_mended_and_the_edit_is_kept():
    write({"repos/in/a": "1"})
    job = spec("p", COPY)
    run(job)
    write({"repos/p/a": "edited", "repos/p/notes": "mine"})
    kept = complaint(0, "pipeline", "run", "--repos=repos", job).split("kept as ")[1].strip()
    assert repo("p") == {"a": "1"}
    for text in "234":
        write({"repos/in/a": text})
        run(job)
    assert Path(kept, "notes").read_text() == "mine" and Path(kept, "a").read_text() == "edited"


def test_the_state_is_private_versioned_and_dispensable():
    write({"repos/in/a": "1"})
    job = spec("p", COPY, transform={"env": {"TOKEN": "a-secret"}})
    run(job)
    assert os.stat("repos/.pmux").st_mode & 0o777 == 0o700
    shell('! grep -r a-secret repos "$HOME"')
    with contextlib.closing(sqlite3.connect("repos/.pmux/state.db")) as database:
        database.execute("PRAGMA user_version = 99")
    assert "format 99" in fails(1, job)
    write({"repos/.pmux/state.db": "rubbish" * 100})
    assert "damaged" in fails(1, job)
    shell("rm -r repos/.pmux; mv repos moved; cp -a moved repos")
    run(job)
    assert repo("p") == {"a": "1"}


def test_the_log_links_outputs_to_inputs():
    write({"repos/in/a": "1"})
    specs = [spec("p", COPY), spec("q", "cp $p /pfs/out", pfs("p"))]
    run(*specs)
    write({"repos/in/b": "2"})
    run(*specs)
    first_p, first_q, second_p, second_q = log()
    assert first_q["inputs"] == {"p": first_p["output"]} != second_q["inputs"] == {"p": second_p["output"]}
    heading, _, row = (line.split() for line in pmux("pipeline", "log", "--repos=repos", "q").decode().splitlines())
    shown = dict(zip(heading, row, strict=True))
    assert (shown["PROCESSED"], shown["SKIPPED"], shown["INPUTS"]) == ("1", "1", f"p@{second_p['output']}")
    assert second_q["job"].encode() in pmux("--show-joblog")
    assert "no pipeline named z" in complaint(1, "pipeline", "log", "--repos=repos", "z")


def test_wrong_usage():
    assert "--repos" in complaint(2, "pipeline", "run", "x.json")
    assert "SPEC" in fails(2)
    assert "x.json: No such file" in fails(2, "x.json")
    assert "there is no repo in" in fails(1, spec("p", COPY))
    assert not os.path.exists("repos")


def test_watching_follows_changes_and_outlasts_failures():
    write({"repos/in/a": "1", "repos/other/a": "1"})
    specs = [
        spec("p", f"{COPY}; ! grep bad $in", datum_tries=1),
        spec("q", "cp $p /pfs/out", pfs("p")),
        spec("idle", "true", pfs("other")),
    ]
    with running("--watch", "--every=0.05", *specs, stderr=subprocess.DEVNULL) as process:
        eventually(lambda: os.path.exists("repos/q/a"))
        write({"repos/in/b": "bad"})
        eventually(lambda: log("p")[-1]["state"] == "failed")
        shell("echo -n 2 >repos/in/b; rm repos/in/a")
        eventually(lambda: os.listdir("repos/q") == ["b"])
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
    assert repo("q") == {"b": "2"} and len(log("idle")) == 1


@pytest.mark.parametrize("volume", ["dist", "repl"])
def test_hosts_that_share_the_repos(cluster, volume):
    write({f"repos/in/{number}": f"{number}\n" for number in range(8)} | {"repos/in/9": "9\n" * 100_000})
    top = f"{cluster.upload(volume, 'repos')}/repos"
    job = spec("p", "head -1 $in >>/pfs/out/all; sleep 0.2; touch /pfs/out/$PMUX_HOST")
    for _ in range(2):
        cluster.pmux("pipeline", "run", "--repos", top, "--hosts=n[1-2]", "--jobs=1", job)
    seen = cluster.on("n3", "bash", "-c", 'cd "$0/p" && ls && cat all', top).stdout
    assert seen.split() == b"all n1 n2 0 1 2 3 4 5 6 7 9".split()
    assert b'"processed": 0, "skipped": 9' in cluster.pmux("pipeline", "log", "--repos", top, "--json")


def test_hosts_that_do_not_share_the_repos(cluster):
    top = f"/scratch/{os.urandom(4).hex()}"
    cluster.on("client", "bash", "-c", 'mkdir -p "$0/in" && touch "$0/in/a"', top)
    done = cluster.on("client", PMUX, "pipeline", "run", "--repos", top, "--hosts=n1", spec("p", COPY), status=1)
    assert b"must see the repos at the same path" in done.stderr
