"""The same behaviour over each transport."""

import getpass
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from harness import PMUX, complaint, eventually, execute, is_running, pmux, shell, write
from job_tools import finished, long_sleep, numbers, script, started
from loopback import SSH, free_port, new_key

WHERE = "--mapper=(echo $SERVER)"
with_rsh_too = pytest.mark.parametrize("transport", ["openssh", "built-in", "rsh"], indirect=True)


@pytest.fixture(autouse=True)
def file(folder):
    write({"a": "a\n"})


def test_tasks_run_only_on_the_hosts_named(trio, transport):
    names = write({f"in/{index}": "x" for index in range(6)})
    mapper = "(touch $SERVER.here; until [ -e h1.here -a -e h2.here ]; do sleep 0.02; done; echo $SERVER $PMUX_HOST)"
    printed = pmux(*transport, "-h", "h[1-2]", "--jobs=1", "--mapper", mapper, "--reducer=sort -u", *names)
    assert printed == b"h1 h1\nh2 h2\n"
    assert [server.leftovers() for server in trio.values()] == [[], [], []]


@with_rsh_too
def test_bytes_pass_both_ways(sshd, transport):
    sshd.start("h1")
    data = bytes(range(256)) * 40_000 + b"\n~.\n"
    assert pmux(*transport, "--hosts=h1", "--mapper=(cat)", "-", *write({"f": data}), stdin=data) == data * 2


def test_the_environment_is_the_hosts_own_with_what_is_passed(sshd, transport):
    sshd.start("h1")
    mapper = '--mapper=(echo "$SERVER,$KEPT,$PASSED,$LC_ALL,$PWD")'
    env = {"KEPT": "k", "PASSED": "it's $p", "LC_ALL": "C.UTF-8"}
    assert pmux(*transport, "-h", "h1", "--env=PASSED", mapper, "a", env=env).decode() == (
        f"h1,,it's $p,C.UTF-8,{os.getcwd()}\n"
    )


def test_shipped_files(sshd, transport):
    server = sshd.start("h1")
    script("tool", 'wc -c <table; echo "$PWD"')
    write({"table": bytes(5_000_000)})
    size, place = pmux(*transport, "-h", "h1", "--file=tool", "--file=table", "--mapper=tool", "a").decode().split()
    assert size == "5000000" and place.startswith(str(server.home))


@with_rsh_too
def test_a_failure_names_the_host_and_can_be_repeated(sshd, transport):
    sshd.start("h1")
    text = complaint(1, *transport, "-h", "h1", "--mapper=(echo broke on $SERVER >&2; exit 4)", "a")
    assert "a on h1" in text and "status 4" in text
    again = execute("bash", "-c", text.splitlines()[-1], env={"PATH": f"{Path(PMUX).parent}:/usr/bin"}, status=1)
    assert b"broke on h1" in again.stderr


@with_rsh_too
def test_status_and_user(trio, transport):
    lines = pmux(*transport, "--status", "--hosts=h[1-3]", f"--user={getpass.getuser()}").decode().splitlines()
    assert [line[:4] for line in lines] == ["h1: ", "h2: ", "h3: "] and all("cores, Python 3" in line for line in lines)
    assert "h1" in complaint(1, *transport, "--hosts=h1", "--user=no-such-user", "a")


def oldest_python():
    """Workers may have Python 3.9, so that is tried where this machine has it."""
    pyenv = sorted(Path(os.environ.get("PYENV_ROOT", "/root/.pyenv")).glob("versions/3.9.*/bin/python3"))
    found = filter(None, [shutil.which("python3.9"), *pyenv, os.path.realpath(sys.executable)])
    return next(str(python) for python in found if execute(python, "-V", status=None).returncode == 0)


@pytest.mark.parametrize(
    "command", ["grep 7 | cut -c2 | sort | uniq -c", "awk '{s += $1} END {print s}'", "sort -r | head"]
)
def test_a_host_with_the_standard_library_alone(sshd, transport, command):
    sshd.start("h1")
    shell("seq 400000 >f; gzip -1k f; bzip2 <a >a.bz2")
    # It hides the dispatcher's libraries too, which a host that shares its disk would borrow.
    block = "import sys; sys.modules.update(dict.fromkeys('numpy isal stringzilla zstandard'.split()))"
    python = os.path.abspath(script("bare", f'exec {oldest_python()} -S "${{@:1:$#-1}}" "{block};${{!#}}"'))
    printed = pmux(*transport, "-h", "h1", "--python", python, "--cache", "--pipe", command, "f", "f.gz", "a.bz2")
    assert printed == shell(f"cat f f a | {command}")


def test_a_host_with_no_python(sshd, transport):
    sshd.start("h1")
    text = complaint(1, *transport, "-h", "h1", "--python=/no/such/python", "a")
    assert "h1" in text and "/no/such/python" in text


def test_a_chatty_login(sshd, transport):
    noise = 'echo Welcome; seq 20000; echo "a warning" >&2; printf "tip of the day"'
    server = sshd.start("h1", f'ForceCommand {noise}; eval "$SSH_ORIGINAL_COMMAND"')
    write({server.home / ".bashrc": "echo from bashrc\n"})
    assert pmux(*transport, "-h", "h1", "--mapper=(cat; echo $SERVER)", "--reducer=(cat)", "a") == b"a\nh1\n"


@pytest.mark.parametrize("login_shell", ["sh", "rbash", "zsh", "fish"])
def test_other_login_shells(sshd, transport, login_shell):
    sshd.start("h1", f'ForceCommand exec {login_shell} -c "$SSH_ORIGINAL_COMMAND"')
    assert pmux(*transport, "-h", "h1", WHERE, "a") == b"h1\n"


@pytest.mark.parametrize("record", ["unknown", "changed"])
def test_an_untrusted_host_key_is_refused(sshd, transport, record):
    server = sshd.start("h1")
    known = f"[127.0.0.1]:{server.port} {new_key('other')}" if record == "changed" else ""
    sshd.known_hosts.write_text(known)
    text = complaint(1, *transport, "-h", "h1", "a")
    assert "h1" in text and "host key" in text.lower()
    assert "Accepted" not in server.log.read_text() and sshd.known_hosts.read_text() == known


def test_with_no_known_hosts_file_every_key_is_unknown(sshd, transport):
    server = sshd.start("h1")
    sshd.known_hosts.unlink()
    assert "host key" in complaint(1, *transport, "-h", "h1", "a").lower()
    assert "Accepted" not in server.log.read_text()


def test_hashed_known_hosts(sshd, transport):
    sshd.start("h1")
    execute("ssh-keygen", "-H", "-f", sshd.known_hosts)
    assert pmux(*transport, "-h", "h1", WHERE, "a") == b"h1\n"


@pytest.mark.parametrize("locking", ["rm", "ssh-keygen -qp -P '' -N passphrase -f"], ids=["removed", "encrypted"])
@pytest.mark.parametrize("only", ["yes", "no"])
def test_a_key_that_only_the_agent_can_use(sshd, transport, locking, only):
    sshd.start("h1")
    sshd.config.write_text(sshd.config.read_text().replace("IdentitiesOnly yes", f"IdentitiesOnly {only}"))
    text = f'ssh-add -q ~/.ssh/user && {locking} ~/.ssh/user >&2 && exec "$@"'
    assert execute("ssh-agent", "bash", "-c", text, "bash", PMUX, *transport, "-h", "h1", WHERE, "a").stdout == b"h1\n"


def test_a_key_file_that_the_config_names_but_is_not_there(sshd, transport):
    sshd.start("h1", client="IdentityFile ~/.ssh/retired-key")
    assert pmux(*transport, "-h", "h1", WHERE, "a") == b"h1\n"


def test_a_proxy_command_in_an_included_config(sshd, transport):
    sshd.start("bastion")
    write({"more": f"Host h1\n  ProxyCommand {SSH} -F {sshd.config} -W %h:%p bastion\n"})
    sshd.config.write_text(f"Include {os.path.abspath('more')}\n{sshd.config.read_text()}")
    sshd.start("h1")
    assert pmux(*transport, "-h", "h1", WHERE, "a") == b"h1\n"
    assert "Accepted" in sshd.started[0].log.read_text()


def test_through_a_bastion(sshd, transport):
    bastion = sshd.start("bastion", "LogLevel DEBUG1")
    inner = sshd.start("inner")
    sshd.name("far*", inner.port, "ProxyJump bastion")
    assert pmux(*transport, "--status", "-h", "far[1-12]").count(b" cores") == 12
    assert pmux(*transport, "-h", "far1", WHERE, "a") == b"inner\n"
    assert bastion.log.read_text().count(f"target 127.0.0.1 port {inner.port}") == 13
    assert bastion.log.read_text().count("Accepted publickey") == 2
    eventually(lambda: not bastion.processes() and not list(sshd.keys.glob("pmux-*")))


def test_a_bastion_that_refuses_us_is_not_pestered(sshd, transport):
    bastion = sshd.start("bastion", "AuthorizedKeysFile none")
    sshd.start("h1", client="ProxyJump bastion")
    assert "h1" in complaint(1, *transport, "-h", "h1", "a")
    assert bastion.log.read_text().count("authenticating user") <= 2


def test_an_account_with_no_shell_says_so(sshd, transport):
    sshd.start("h1", "ForceCommand echo This account is not available; false")
    assert "This account is not available" in complaint(1, *transport, "-h", "h1", "a")


def test_the_usual_files_in_a_home_that_is_not_the_accounts(sshd, transport):
    port = sshd.start("h1").port
    sshd.config.unlink()
    (sshd.keys / "user").rename(sshd.keys / "id_ed25519")
    assert pmux(*transport, "-h", f"127.0.0.1:{port}", WHERE, "a") == b"h1\n"


@pytest.mark.parametrize("limit", ["10:30:100", "3"])
def test_many_hosts_behind_one_limit_on_handshakes(sshd, transport, limit):
    sshd.name("many*", sshd.start("h1", f"MaxStartups {limit}").port)
    printed = execute(PMUX, *transport, "--status", "--host-timeout=60", "-h", "many[01-16]", status=None).stdout
    assert [line for line in printed.decode().splitlines() if " cores" not in line] == []
    assert len(printed.splitlines()) == 16


@with_rsh_too
def test_an_unreachable_host_is_named_and_dropped(sshd, transport):
    sshd.start("h1")
    sshd.name("gone", free_port())
    done = execute(PMUX, *transport, "-h", "gone,h1", "--mapper=(sleep 1; echo $SERVER)", "a")
    assert done.stdout == b"h1\n" and b"gone" in done.stderr
    assert "gone" in complaint(1, *transport, "-h", "gone", "--mapper=(touch ran)", "a")
    assert not os.path.exists("ran")


def test_each_hosts_own_files(trio, transport):
    for name, server in trio.items():
        write({server.home / "logs/x.log": f"{name} x\n", server.home / "logs/y z.log": f"{name} y\n"})
    printed = pmux(*transport, "--mapper=(echo $SERVER $(cat))", "h[1-3]:~/logs/*.log")
    assert printed.decode() == "".join(f"{name} {name} {letter}\n" for name in trio for letter in "xy")
    path = trio["h2"].home / "logs/x.log"
    assert pmux("grep", *transport, "-H", "x", f"h2:{path}").decode() == f"h2:{path}:h2 x\n"


def test_a_host_whose_files_cannot_be_listed_fails_the_job(sshd, transport):
    sshd.start("h1")
    sshd.name("h2", free_port())
    assert "h2" in complaint(1, *transport, f"h[1-2]:{os.getcwd()}/a")
    assert "absent" in complaint(1, *transport, f"h1:{os.getcwd()}/absent*")


@with_rsh_too
def test_a_host_name_never_becomes_an_option(sshd, transport):
    sshd.name("*", sshd.start("h1").port)
    assert complaint(2, *transport, "--hosts=-oProxyCommand=touch${IFS}ran", "a")
    assert not os.path.exists("ran")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL, signal.SIGSTOP])
def test_workers_clean_up_when_the_dispatcher_ends_or_falls_silent(sshd, transport, number):
    server = sshd.start("h1")
    sleep = long_sleep()
    options = [*transport, "-h", "h1", "--host-timeout=4", f"--mapper=({sleep} & {sleep})", "a"]
    with started(*options, program=("env", "--default-signal", PMUX)) as job:
        eventually(lambda: is_running(sleep))
        job.send_signal(number)
        eventually(lambda: not is_running(sleep) and not server.leftovers())


def test_a_slow_reader_is_not_taken_for_a_lost_host(sshd, transport):
    sshd.start("h1")
    text = numbers(900_000)
    with started(*transport, "-h", "h1", "--host-timeout=3", *write({"f": text}) * 6, bufsize=0) as job:
        first = job.stdout.read(1)
        shell("sleep 4")
        status, output, errors = finished(job)
    assert (status, errors) == (0, "") and first + output == text.encode() * 6
