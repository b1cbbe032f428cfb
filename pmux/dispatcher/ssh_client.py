"""Connections by asyncssh, each copied to and from a local socket."""

import asyncio
import contextlib
import ctypes.util
import logging
import os
import socket
import warnings
from collections.abc import Iterator
from typing import Any, cast

from pmux.dispatcher.transports import Destination, Link


@contextlib.contextmanager
def _quick_quiet_import() -> Iterator[None]:
    """asyncssh runs ldconfig, gcc and ld to look for libraries whose algorithms no server insists on."""
    search = ctypes.util.find_library
    ctypes.util.find_library = lambda name: None if "oqs" in name or "nettle" in name else search(name)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of old ciphers that it offers and we do not choose
            yield
    finally:
        ctypes.util.find_library = search


with _quick_quiet_import():
    import asyncssh

    from pmux.dispatcher.ssh_trust import HostKeys, config_files

_FAST_CIPHERS = "^aes128-gcm@openssh.com,aes256-gcm@openssh.com"
_WINDOW = 8 << 20
_BLOCK = 1 << 20


class Client:
    def __init__(self, command: str, user: str) -> None:
        self._command = command
        self._user = user
        asyncssh.set_default_skip_rsa_key_validation(True)  # testing the primes costs more than a connection
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda loop, context: None)  # a link's end tells of its failure
        self._stopping = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._bastions: dict[str, asyncio.Task[asyncssh.SSHClientConnection]] = {}

    def run(self) -> None:
        self._loop.run_until_complete(self._until_stopped())
        self._loop.close()

    async def _until_stopped(self) -> None:
        await self._stopping.wait()
        for bastion in self._bastions.values():
            if bastion.done() and not bastion.cancelled() and not bastion.exception():
                bastion.result().abort()
        # A job may end amid a handshake, whose next step asyncssh has then wrapped in a task but not begun.
        warnings.filterwarnings("ignore", r"coroutine '\w*(SSH|Auth|Kex)\w*\.", RuntimeWarning)
        # And a proxy command may outlive the loop that would hear of its end.
        logging.getLogger("asyncio").addFilter(lambda record: "that handles pid" not in str(record.msg))
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)

    def submit(self, host: str, link: Link, fd: int) -> None:
        def begin() -> None:
            task = self._loop.create_task(self._serve(host, link, fd))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

        self._loop.call_soon_threadsafe(begin)

    async def _serve(self, host: str, link: Link, fd: int) -> None:
        with socket.socket(fileno=fd) as near:
            near.setblocking(False)
            try:
                connection = await self._connect(host, self._user)
                try:
                    await self._converse(connection, near, link)
                finally:
                    connection.abort()
            except Exception as error:
                link.complain(_explanation(error).encode(errors="replace"))

    async def _connect(self, destination: str, user: str, through: str | None = None) -> asyncssh.SSHClientConnection:
        user, host, port = Destination.parse(destination, user)
        settings: dict[str, Any] = {
            "host": host,
            "port": int(port) if port else (),
            "username": user or (),
            "config": config_files(),
            "agent_forwarding": False,
            "x509_trusted_certs": None,
            "compression_algs": None,
        }
        options = asyncssh.SSHClientConnectionOptions(**settings, client_keys=None, known_hosts=None)
        settings["known_hosts"] = HostKeys(options.config).match
        if proxy := options.config.get("ProxyCommand"):
            settings["proxy_command"] = [os.environ.get("SHELL") or "/bin/sh", "-c", f"exec {proxy}"]
        if files := cast("list[str] | None", options.config.get("IdentityFile")):
            settings |= _identities(files, bool(options.config.get("IdentitiesOnly")))
        if options.config.get("Ciphers") is None:
            settings["encryption_algs"] = _FAST_CIPHERS
        route = through if through is not None else options.tunnel
        if route and isinstance(route, str):
            settings["tunnel"] = await asyncio.shield(self._bastion(route))
        return await asyncssh.connect(**settings)

    def _bastion(self, route: str) -> asyncio.Task[asyncssh.SSHClientConnection]:
        """One connection carries every host's, so the bastion's limit on handshakes is never met."""
        known = self._bastions.get(route)
        if not known or (known.done() and (known.exception() or known.result().is_closed())):
            before, _, last = route.rpartition(",")
            known = self._bastions[route] = self._loop.create_task(self._connect(last, "", before or None))
        return known

    async def _converse(self, connection: asyncssh.SSHClientConnection, near: socket.socket, link: Link) -> None:
        process = await connection.create_process(
            self._command, encoding=None, window=_WINDOW, max_pktsize=1 << 18, request_pty=False
        )

        async def upward() -> None:
            with contextlib.suppress(OSError):
                while data := await self._loop.sock_recv(near, _BLOCK):
                    process.stdin.write(data)
                    await process.stdin.drain()
            process.stdin.write_eof()
            await asyncio.sleep(1.0)  # a host that was dropped may never answer
            connection.abort()

        async def complaints() -> None:
            while data := await process.stderr.read(_BLOCK):
                link.complain(data)

        sending, listening = self._loop.create_task(upward()), self._loop.create_task(complaints())
        try:
            while data := await process.stdout.read(_BLOCK):
                await self._loop.sock_sendall(near, data)
            if not link.booted:
                await asyncio.wait([listening], timeout=1.0)
        finally:
            sending.cancel()
            listening.cancel()
            await asyncio.gather(sending, listening, return_exceptions=True)


def _identities(files: list[str], only: bool) -> dict[str, Any]:
    """As OpenSSH does, pass over key files that are missing, locked or public: the agent may hold those keys."""
    paths = (os.path.expanduser(file) + suffix for file in files for suffix in ("", ".pub", "-cert.pub"))
    readable = [path for path in paths if os.access(path, os.R_OK)]
    private = [path for path in readable if not path.endswith(".pub")]
    return {"client_keys": private, "ignore_encrypted": True} | ({"agent_identities": readable} if only else {})


def _explanation(error: Exception) -> str:
    if isinstance(error, asyncssh.HostKeyNotVerifiable):
        return "its host key is unknown, changed or revoked (see known_hosts)"
    if isinstance(error, asyncssh.PermissionDenied):
        return "it refused every key that was offered"
    if isinstance(error, socket.gaierror):
        return f"its name cannot be resolved ({error.strerror})"
    if isinstance(error, OSError) and error.errno and not error.filename:
        return os.strerror(error.errno)
    return str(error) or type(error).__name__
