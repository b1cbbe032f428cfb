"""The default transport. Only OpenSSH knows all that its configuration means, so it connects wherever it can run."""

import subprocess

from pmux.dispatcher import bootstrap
from pmux.dispatcher.openssh import OpenSsh
from pmux.dispatcher.ssh_thread import BuiltInSsh
from pmux.dispatcher.transports import Link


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
