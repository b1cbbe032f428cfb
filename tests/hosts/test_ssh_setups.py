"""pmux connects where `ssh -o BatchMode=yes HOST true` does, and nowhere else."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import PMUX, eventually, execute, shell, write
from job_tools import started
from loopback import SSH, new_key, path_without_openssh

pytestmark = pytest.mark.needs("root", "unshare")

# Each set-up is a script, run in ~/.ssh when h1 is reachable and known. $ETC stands in for /etc/ssh.
TOOLS = r"""
set -e; cd ~/.ssh
KEY=$(cut -d' ' -f1,2 host.pub) OTHER=$(cut -d' ' -f1,2 other.pub) CA=$(cat ca.pub) NAME="[127.0.0.1]:$PORT"
user() { printf '%s\n' "$@" 'Match all' | cat - config >new; mv new config; }
system() { printf '%s\n' "$@" >>$ETC/ssh_config; }
known() { printf '%s\n' "$@" >known_hosts; }
global() { printf '%s\n' "$@" >$ETC/ssh_known_hosts; }
"""
ACCEPTED = {
    "plain": ":",
    "system's known hosts": 'known; global "$NAME $KEY"',
    "only the system's known hosts": 'user "UserKnownHostsFile none"; global "$NAME $KEY"',
    "second known hosts file": "mv known_hosts known_hosts2",
    "malformed lines": r"""known junk '@odd a b c' '|1|x y z' "$NAME ssh-rsa !" $'\xff' "$NAME $KEY" """,
    "known without its port": 'known "127.0.0.? $KEY"',
    "alias": 'user "HostKeyAlias Shared"; known "shared $KEY"',
    "authority": 'known "@cert-authority * $CA"',
    "another key revoked": 'user "RevokedHostKeys $PWD/other.pub"',
    "revoked for another host": 'system "Host h2" "RevokedHostKeys $PWD/host.pub"',
    "system's config, included": "mv config $ETC/more; system 'Include more'",
    "match exec": "user 'Match originalhost h1 exec true' \"Port $PORT\" 'Host *' 'Port 1'",
    "proxy command with a tilde": """ln -s $SSH via; user 'Host h1' 'ProxyCommand ~/.ssh/via -W %h:%p b 2>&2'""",
    "jump by URI": 'user "Host h1" "ProxyJump ssh://root@b:$PORT"',
    "two jumps": 'user "Host h1" "ProxyJump b,b2"',
    "user certificate": 'ssh-keygen -qs ca -I u -n root user.pub; echo "cert-authority $CA" >authorized',
    "terminal forced": "user 'RequestTTY force'",
}
ACCEPTED_BY_OPENSSH_ALONE = {
    "new keys accepted": "known; user 'StrictHostKeyChecking accept-new'",
    "jump with a token": 'user "Host h1" "ProxyJump %r@b"',
    "no checking": "user 'StrictHostKeyChecking no' 'UserKnownHostsFile /dev/null'",
    "known hosts command": 'mv known_hosts list; user "KnownHostsCommand /bin/cat $PWD/list"',
    "another key in a revocation list": 'ssh-keygen -qkf krl other.pub; user "RevokedHostKeys $PWD/krl"',
}
REFUSED = {
    "no known hosts": "user 'UserKnownHostsFile none'",
    "changed, though new keys are accepted": """known "$NAME $OTHER"; user 'StrictHostKeyChecking accept-new'""",
    "revoked by file": 'user "RevokedHostKeys $PWD/host.pub"',
    "revoked by list": 'ssh-keygen -qkf krl host.pub; system "RevokedHostKeys $PWD/krl"',
    "revoked in an included file": 'echo "RevokedHostKeys $PWD/host.pub" >$ETC/more; system "Include more"',
    "revocations missing": 'user "RevokedHostKeys $PWD/absent"',
    "revoked by the system": 'global "@revoked * $KEY"',
    "revoked by command": 'echo "@revoked * $KEY" >list; user "KnownHostsCommand /bin/cat $PWD/list"',
    "authority revoked": 'known "@cert-authority * $CA"; global "@revoked * $CA"',
    "certified key revoked": 'known "@cert-authority * $CA"; user "RevokedHostKeys $PWD/host.pub"',
    "certified for another name": 'known "@cert-authority * $CA"; user "HostKeyAlias elsewhere"',
    "known only by address": "user 'HostName localhost' 'AddressFamily inet'",
    "known only without its alias": "user 'HostKeyAlias shared'",
    "negated": 'known "*,!*127.0.0.1* $KEY"',
    "a network for a name": 'known "127.0.0.0/8 $KEY"',
    "type of key not allowed": "system 'HostKeyAlgorithms rsa-sha2-512'",
    "bastion unknown": 'user "Host h1" "ProxyJump b" "Host b" "HostKeyAlias stranger"',
}


class Machine:
    """A client with an /etc/ssh of its own, whose account's home is the test's."""

    def __init__(self, sshd):
        keys, self.etc = sshd.keys, Path.home() / "etc"
        new_key(keys / "other")
        new_key(keys / "ca")
        execute("ssh-keygen", "-qhs", keys / "ca", "-I", "h", "-n", "127.0.0.1", keys / "host.pub")
        shutil.copy(keys / "user.pub", keys / "authorized")
        self.server = sshd.start("h1", f"HostCertificate {keys}/host-cert.pub", f"AuthorizedKeysFile {keys}/authorized")
        sshd.name("b b2", self.server.port)
        lines = sshd.config.read_text().splitlines(keepends=True)
        write({sshd.config: "".join(line for line in lines if "KnownHostsFile" not in line and "Batch" not in line)})
        write({self.etc / "ssh_config": "", self.etc / "passwd": f"root:x:0:0::{Path.home()}:/bin/bash\n", "a": "a\n"})
        mounts = 'mount --bind "$0" /etc/ssh && mount --bind "$0/passwd" /etc/passwd && exec "$@"'
        self.enter = ("unshare", "--mount", "sh", "-c", mounts, str(self.etc))

    def set_up(self, script):
        shell(TOOLS + script, env={"PORT": str(self.server.port), "ETC": str(self.etc), "SSH": SSH})

    def ssh_connects(self):
        return execute(*self.enter, SSH, "-oBatchMode=yes", "h1", "true", status=None).returncode == 0

    def pmux_connects(self, **env):
        done = execute(*self.enter, PMUX, "-h", "h1", "--mapper=(cat; echo $SSH_TTY)", "a", env=env, status=None)
        if done.returncode == 0:
            assert (done.stdout, done.stderr) == (b"a\n\n", b"")
        else:
            assert done.returncode == 1 and re.search(rb"(?i)host key|no matching", done.stderr), done.stderr
        return done.returncode == 0

    def logins(self):
        return self.server.log.read_text().count("Accepted")


@pytest.fixture
def machine(sshd):
    return Machine(sshd)


@pytest.mark.parametrize("name", [*ACCEPTED, *ACCEPTED_BY_OPENSSH_ALONE])
def test_what_ssh_accepts(machine, name):
    machine.set_up((ACCEPTED | ACCEPTED_BY_OPENSSH_ALONE)[name])
    if name in ACCEPTED:
        assert machine.pmux_connects(PATH=path_without_openssh())
    assert machine.pmux_connects()
    assert machine.ssh_connects()


@pytest.mark.parametrize("name", REFUSED)
def test_what_ssh_refuses(machine, name):
    machine.set_up(REFUSED[name])
    assert not machine.ssh_connects()
    assert not machine.pmux_connects()
    assert not machine.pmux_connects(PATH=path_without_openssh())
    assert machine.logins() == 0


def test_settings_for_interactive_logins_are_set_aside(machine):
    machine.set_up("""user 'RemoteCommand tmux' 'SessionType none' 'StdinNull yes' 'ForkAfterAuthentication yes' \
        'PermitLocalCommand yes' 'LocalCommand touch ran' 'ExitOnForwardFailure yes' \
        "LocalForward 127.0.0.1:$PORT localhost:$PORT" """)
    assert machine.pmux_connects() and machine.pmux_connects(PATH=path_without_openssh())
    assert not os.path.exists("ran")


def test_the_built_in_client_checks_the_address_if_told_to(machine):
    """OpenSSH makes an exception for loopback, so it is no oracle here."""
    machine.set_up("""user 'HostName localhost' 'AddressFamily inet'; known "[localhost]:$PORT $KEY" "$NAME $OTHER" """)
    assert machine.pmux_connects(PATH=path_without_openssh())
    machine.set_up("user 'CheckHostIP yes'")
    assert not machine.pmux_connects(PATH=path_without_openssh())


def test_a_running_master_is_used_and_left_running(machine):
    machine.set_up("user 'ControlMaster auto' 'ControlPath ~/.ssh/master'")
    with started("-N", "h1", program=(*machine.enter, SSH)) as master:
        eventually((Path.home() / ".ssh/master").exists)
        machine.set_up("rm user")
        assert machine.pmux_connects()
        assert machine.logins() == 1 and master.poll() is None


def test_an_agent_that_the_config_names(machine):
    agent = str(Path.home() / "agent")
    with started("-Da", agent, program=("ssh-agent",)):
        eventually(lambda: os.path.exists(agent))
        machine.set_up(f"SSH_AUTH_SOCK={agent} ssh-add -q user; rm user; user 'IdentityAgent ~/agent'")
        assert machine.ssh_connects() and machine.pmux_connects()


def test_another_home_hides_neither_the_accounts_files_nor_the_systems(machine):
    home = os.path.abspath("other home")
    write({f"{home}/.ssh/config": "", f"{home}/.ssh/known_hosts": ""})
    assert machine.pmux_connects(HOME=home)
    machine.set_up('system "RevokedHostKeys $PWD/host.pub"')
    assert not machine.pmux_connects(HOME=home)


def test_a_machine_with_no_ssh_program(machine):
    os.mkdir("bin")
    for name in ("bash", "cat", "mount", "sh", "unshare"):
        os.symlink(shutil.which(name), f"bin/{name}")
    assert machine.pmux_connects(PATH=os.path.abspath("bin"))


def test_the_fastest_of_the_allowed_algorithms_are_chosen(sshd):
    allowed = (
        "KexAlgorithms sntrup761x25519-sha512@openssh.com,ecdh-sha2-nistp384\nCiphers aes128-ctr,aes256-gcm@openssh.com"
    )
    server = sshd.start("h1", "LogLevel DEBUG1", client=allowed)
    execute(PMUX, "--status", "-h", "h1")
    assert "algorithm: ecdh-sha2-nistp384" in server.log.read_text() and "cipher: aes256-gcm" in server.log.read_text()


@pytest.mark.parametrize(
    ("block", "setting"), [("Host=* !many*", "Ciphers aes192-ctr"), ("Match originalhost last", "Include $PWD/more")]
)
def test_one_hosts_settings_are_not_taken_for_anothers(sshd, block, setting):
    write({"more": "Ciphers aes192-ctr\n"})
    sshd.name("many*", sshd.start("h1").port)
    last = sshd.start("last", "LogLevel DEBUG1")
    write({sshd.config: f"{sshd.config.read_text()}{block}\n{os.path.expandvars(setting)}\n"})
    execute(PMUX, "--status", "-h", "many[1-8],last")
    assert "cipher: aes192-ctr" in last.log.read_text()


def test_a_slow_match_holds_up_no_other_host(sshd):
    sshd.start("h1")
    waiting = "until test -e done; do sleep 0.05; done; false"
    sshd.name("slow", sshd.started[0].port, f'Match originalhost slow exec "{waiting}"')
    try:
        assert execute(PMUX, "-h", "slow,h1", "--mapper=(echo $PMUX_HOST)", *write({"a": "a"})).stdout == b"h1\n"
    finally:
        write({"done": ""})
        eventually(lambda: execute("pgrep", "-f", waiting, status=None).returncode == 1)
