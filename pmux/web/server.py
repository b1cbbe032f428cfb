"""Putting the server together, and running it."""

import ipaddress
import logging
import socket
import ssl
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from pmux.engine.environment import passed_variables
from pmux.engine.kit import keep_freed_memory
from pmux.errors import PmuxError, UsageError
from pmux.web.confinement import Confinement
from pmux.web.connections import HttpConnection
from pmux.web.gateway import gateway_routes
from pmux.web.guard import OPEN_PATH, Guard, LoginLink
from pmux.web.passwords import Passwords
from pmux.web.refusal import Refusal
from pmux.web.settings import Settings
from pmux.web.viewer import viewer_routes

MOST_HEAD = 256 << 10
_PARTING_SECONDS = 10
# Accepted connections inherit these. The probes find, in about a minute, a client that vanished with no word.
_SOCKET_OPTIONS = (
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 30),
    (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 10),
    (socket.IPPROTO_TCP, socket.TCP_KEEPCNT, 3),
)


def serve(settings: Settings, announce: Callable[[list[str]], None]) -> None:
    """Until a signal comes."""
    _check(settings)
    link = None if settings.users.hashes() else LoginLink()
    passwords = Passwords(settings.users)
    config = _config(Guard(_application(settings), settings, passwords, link), settings)
    with _listener(settings) as listener:
        announce(_greeting(settings, listener, link))
        try:
            uvicorn.Server(config).run([listener])
        finally:
            passwords.close()


def _check(settings: Settings) -> None:
    settings.options.check()
    passed_variables(settings.options.env)
    if settings.tls_key is not None and settings.tls_cert is None:
        raise UsageError("--tls-key needs --tls-cert")
    if settings.gateway is not None and not settings.users.hashes():
        raise UsageError(
            f"the gateway runs shell commands, so it needs a user, and {settings.users.path} has none\n"
            "  add one with `pmux serve --add-user NAME`"
        )


def _application(settings: Settings) -> FastAPI:
    handled = (Refusal, PmuxError, OSError, HTTPException, ClientDisconnect)
    app = FastAPI(openapi_url=None, redirect_slashes=False, exception_handlers=dict.fromkeys(handled, _answer_error))
    app.add_api_route(OPEN_PATH, _exist, methods=["GET", "HEAD", "POST"])
    app.include_router(viewer_routes(settings.options.log_folder))
    if settings.gateway is not None:
        app.include_router(gateway_routes(settings, Confinement(settings.gateway)))
    return app


async def _exist() -> Response:
    return Response(status_code=204)


async def _answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        is_off = error.status_code == 404 and request.scope["path"] == "/pmux"
        error = Refusal(
            error.status_code, "the gateway is off; see --gateway" if is_off else error.detail, error.headers
        )
    if not isinstance(error, Refusal):
        error = Refusal(400 if isinstance(error, UsageError) else 500, str(error))
    return error.response()


def _config(app: Guard, settings: Settings) -> uvicorn.Config:
    keep_freed_memory()
    logging.basicConfig(format="pmux: %(message)s")
    logging.getLogger("uvicorn.access").setLevel(logging.INFO)
    errors = logging.getLogger("uvicorn.error")
    errors.setLevel(logging.ERROR)  # its warnings are for any stranger to cause
    errors.addFilter(lambda record: "without completing response" not in str(record.msg))  # how a job's failure is told
    config = uvicorn.Config(
        app,
        http=HttpConnection,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=settings.verbose,
        server_header=False,
        proxy_headers=settings.behind_tls_proxy,
        h11_max_incomplete_event_size=MOST_HEAD,
        timeout_graceful_shutdown=_PARTING_SECONDS,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
    )
    try:
        config.load()
    except OSError as error:
        why = "they are not a certificate and its key, in PEM" if isinstance(error, ssl.SSLError) else error.strerror
        raise UsageError(f"cannot use --tls-cert and --tls-key: {why}") from None
    return config


def _listener(settings: Settings) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(settings.bind, settings.port, type=socket.SOCK_STREAM)[0]
    except (OSError, ValueError):
        raise UsageError(f"--bind {settings.bind!r}: not an address, or the name of one") from None
    if not settings.has_tls and not ipaddress.ip_address(address[0]).is_loopback:
        raise UsageError(
            f"--bind {settings.bind} would send passwords over the network in clear\n"
            "  give --tls-cert and --tls-key, or --behind-tls-proxy if a proxy provides TLS"
        )
    try:
        listener = socket.create_server(address, family=family, backlog=1024)
    except OSError as error:
        why = str(error.strerror).partition(" (")[0]
        raise PmuxError(f"cannot listen on {settings.bind}, port {settings.port}: {why}") from None
    for option in _SOCKET_OPTIONS:
        listener.setsockopt(*option)
    return listener


def _greeting(settings: Settings, listener: socket.socket, link: LoginLink | None) -> list[str]:
    host = socket.gethostname() if settings.bind in ("0.0.0.0", "::") else settings.bind
    scheme = "https" if settings.tls_cert else "http"
    url = f"{scheme}://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
    if link:
        return [f"viewer: {url}?token={link.token}", "This link works once. For lasting access, see --add-user."]
    return [f"viewer: {url}", *([f"gateway: {url}pmux"] if settings.gateway is not None else [])]
