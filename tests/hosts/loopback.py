"""Real SSH servers on loopback, each known to the test's ~/.ssh/config under a host name."""

import contextlib
import os
import shutil
import socket
import subprocess
from pathlib import Path

from harness import eventually, execute, write
from job_tools import descendants, kill_together

SSH = shutil.which("ssh")


def path_without_openssh():
    """A PATH whose `ssh` is some other program."""
    [program] = write({Path.home() / "other-ssh/ssh": "#!/bin/sh\necho Dropbear >&2; exit 1\n"})
    program.chmod(0o755)
    return f"{program.parent}:{os.environ['PATH']}"


def new_key(path):
    execute("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path)
    return Path(f"{path}.pub").read_text()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server:
    def __init__(self, name, keys, settings):
        self.home = keys.parent.parent / f"home-{name}"
        self.home.mkdir()
        self.log = self.home / "sshd.log"
        self.port = free_port()
        lines = [
            *settings,  # the first value of a keyword wins
            f"ListenAddress 127.0.0.1:{self.port}",
            f"HostKey {keys}/host",
            f"AuthorizedKeysFile {keys}/user.pub",
            f"SetEnv HOME={self.home} TMPDIR={self.home}/tmp SERVER={name}",
            *("PidFile none", "StrictModes no", "UsePAM no", "PasswordAuthentication no", "PermitUserRC no"),
        ]
        (self.home / "tmp").mkdir()
        [config] = write({self.home / "sshd_config": "\n".join(lines)})
        self.log.touch()
        program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
        self._process = subprocess.Popen([program, "-D", "-f", config, "-E", self.log], stdin=subprocess.DEVNULL)
        eventually(lambda: "Server listening" in self.log.read_text() or self._process.poll() is not None)
        assert self._process.poll() is None, self.log.read_text()

    def processes(self):
        return descendants(self._process.pid)

    def leftovers(self):
        return os.listdir(self.home / "tmp")

    def sockets(self):
        """The state, own port and peer's port of each TCP socket of its logins, bar SSH's."""
        held = set()
        for pid in self.processes():
            with contextlib.suppress(OSError):
                for fd in Path(f"/proc/{pid}/fd").iterdir():
                    with contextlib.suppress(OSError):
                        held.add(os.readlink(fd))
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
        ours = [(row[3], int(row[1][-4:], 16), int(row[2][-4:], 16)) for row in rows if f"socket:[{row[9]}]" in held]
        return [("listening" if state == "0A" else "open", own, peer) for state, own, peer in ours if own != self.port]

    def crash(self):
        if self._process.poll() is None:
            kill_together([self._process.pid, *self.processes()])
            self._process.wait()


class Servers:
    def __init__(self):
        self.keys = Path.home() / ".ssh"
        self.keys.mkdir(0o700)
        self.config = self.keys / "config"
        self.known_hosts = self.keys / "known_hosts"
        self.started = []
        new_key(self.keys / "user")
        self._host_key = new_key(self.keys / "host")
        # OpenSSH takes the home folder from the password file, so every path is spelled out for --rsh.
        self.config.write_text(
            f"IdentityFile {self.keys}/user\nIdentitiesOnly yes\nBatchMode yes\n"
            f"UserKnownHostsFile {self.known_hosts}\nGlobalKnownHostsFile /dev/null\n"
        )
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)

    def start(self, name, *settings, client=""):
        self.started.append(server := Server(name, self.keys, settings))
        self.name(name, server.port, client)
        with self.known_hosts.open("a") as known:
            known.write(f"[127.0.0.1]:{server.port} {self._host_key}")
        return server

    def name(self, pattern, port, client=""):
        with self.config.open("a") as config:
            config.write(f"Host {pattern}\n  HostName 127.0.0.1\n  Port {port}\n  {client}\n")
