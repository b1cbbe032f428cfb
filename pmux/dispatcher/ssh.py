"""The default transport. Only OpenSSH knows all that its configuration means, so it connects wherever it can run."""

import subprocess
import threading
from typing import TYPE_CHECKING

from pmux.dispatcher import bootstrap
from pmux.dispatcher.openssh import OpenSsh
from pmux.dispatcher.transports import LOADING_CRYPTOGRAPHY, Link
from pmux.worker.process.forks import socket_pair

if TYPE_CHECKING:
    from pmux.dispatcher.ssh_client import Client


class Ssh:
    def __init__(self, python: str, user: str) -> None:
        self._client = (OpenSsh if _has_openssh() else BuiltInSsh)(bootstrap.remote_command(python), user)
        self.advice = self._client.advice

    def open(self, host: str) -> Link:
        return self._client.open(host)

    def close(self) -> None:
        self._client.close()


def _has_openssh() -> bool:
    """`ssh` may be Dropbear's, and OpenSSH's does not start for a user who is not in the password file."""
    try:
        return b"OpenSSH" in subprocess.run(["ssh", "-V"], stdin=subprocess.DEVNULL, capture_output=True).stderr
    except OSError:
        return False


class BuiltInSsh:
    """Where OpenSSH is lacking, asyncssh runs in a thread, and each host is a socket to the rest."""

    advice = "if it needs more of ssh_config than pmux's own client follows, install OpenSSH's ssh"

    def __init__(self, command: str, user: str) -> None:
        from concurrent.futures import Future

        self._client: Future[Client] = Future()
        self._thread = threading.Thread(target=self._run, args=(command, user), name="pmux-ssh", daemon=True)
        self._thread.start()

    def _run(self, command: str, user: str) -> None:
        with LOADING_CRYPTOGRAPHY:
            from pmux.dispatcher.ssh_client import Client  # slow, so it overlaps the search for files

        self._client.set_result(client := Client(command, user))
        client.run()

    def open(self, host: str) -> Link:
        ours, theirs = socket_pair()
        link = Link(ours)
        self._client.add_done_callback(lambda client: client.result().submit(host, link, theirs))
        return link

    def close(self) -> None:
        self._client.add_done_callback(lambda client: client.result().stop())
        if self._client.done():
            self._thread.join(1.0)
