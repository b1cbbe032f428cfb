"""The dispatcher's end of one worker."""

import os

from pmux.dispatcher import bootstrap
from pmux.dispatcher.transports import Link
from pmux.worker.wire.channel import Channel
from pmux.worker.wire.protocol import LOCAL

_DROPPED_HANDSHAKE = (b"kex_exchange_identification", b"Connection reset", b"Connection lost", b"Connection closed by")
_REFUSED_BY_BASTION = (b"Permission denied", b"Host key verification failed")  # which also cuts the handshake short
_NOISE_SIZE = 200


class Connection:
    def __init__(self, host: str, link: Link, now: float, tries: int = 1) -> None:
        self.host = host
        self.link = link
        self.channel = Channel(link.fd, link.fd)
        self.tries = tries
        self.opened = self.heard = now
        self.watching_writes = False
        self._noise = b""

    def receive(self, now: float) -> list[object]:
        """Raises EOFError at the link's end."""
        data = self.channel.read_bytes()
        if self.link.booted:
            self.heard = now
            return self.channel.decoder.feed(data)
        self._noise += data
        start = self._noise.find(bootstrap.MARKER)
        if start < 0:
            self._noise = self._noise[-_NOISE_SIZE:]
        elif len(self._noise) >= start + bootstrap.GREETING_SIZE:
            greeting = self._noise[start : start + bootstrap.GREETING_SIZE]
            self.channel.send_bytes(bootstrap.payload(greeting, is_far=self.host != LOCAL))
            self.link.booted, self.link.complaints, self.heard = True, b"", now
        return []

    def last_words(self) -> str:
        if self.link.complaints_fd >= 0:
            self.link.read_complaints()
        words = self.link.complaints or (b"" if self.link.booted else self._noise)  # nologin explains on its output
        lines = words.decode(errors="replace").strip().splitlines()
        return "; ".join(line.strip() for line in lines[-3:])

    def was_turned_away(self) -> bool:
        """As sshd does when too many handshakes are under way."""
        if self.link.booted or any(sign in self.link.complaints for sign in _REFUSED_BY_BASTION):
            return False
        return any(sign in self.link.complaints for sign in _DROPPED_HANDSHAKE)

    def close(self) -> None:
        self.channel.close()
        if self.link.complaints_fd >= 0:
            os.close(self.link.complaints_fd)
            self.link.complaints_fd = -1
