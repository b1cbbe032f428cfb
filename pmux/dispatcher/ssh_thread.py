"""The transport where OpenSSH is lacking. asyncssh runs in a thread, and each host is a socket to the rest."""

import threading
from collections import deque
from collections.abc import Callable

from pmux.dispatcher.transports import LOADING_CRYPTOGRAPHY, Link
from pmux.worker.process.forks import socket_pair


class BuiltInSsh:
    advice = "if it needs more of ssh_config than pmux's own client follows, install OpenSSH's ssh"

    def __init__(self, command: str, user: str) -> None:
        self._command = command
        self._user = user
        self._lock = threading.Lock()
        self._early: deque[tuple[str, Link, int]] = deque()
        self._submit: Callable[[str, Link, int], None] | None = None
        self._stop: Callable[[], None] | None = None
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="pmux-ssh", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        with LOADING_CRYPTOGRAPHY:
            from pmux.dispatcher.ssh_client import Client  # slow, so it overlaps the search for files

        client = Client(self._command, self._user)
        with self._lock:
            self._submit, self._stop = client.submit, client.stop
            for request in self._early:
                client.submit(*request)
            if self._closed:
                client.stop()
        client.run()

    def open(self, host: str) -> Link:
        ours, theirs = socket_pair()
        link = Link(ours)
        with self._lock:
            if self._submit:
                self._submit(host, link, theirs)
            else:
                self._early.append((host, link, theirs))
        return link

    def close(self) -> None:
        with self._lock:
            self._closed = True
            stop = self._stop
        if stop:
            stop()
            self._thread.join(1.0)
