"""What every request passes first: where it comes from, and who sent it."""

import base64
import hmac
import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pmux.errors import PmuxError
from pmux.web.passwords import Passwords
from pmux.web.refusal import Refusal
from pmux.web.settings import Settings, say

OPEN_PATH = "/existence"
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
]


class LoginLink:
    """For a server with no users: a token that is exchanged, once, for a cookie."""

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(32)
        self.cookie = secrets.token_urlsafe(32)
        self.cookie_name = f"pmux-{secrets.token_hex(4)}"  # all the ports of a host share its cookies
        self._used = False

    def redeem(self, token: str) -> bool:
        if self._used or not _is_same(token, self.token):
            return False
        self._used = True
        return True

    def admits(self, request: Request) -> bool:
        return _is_same(request.cookies.get(self.cookie_name, ""), self.cookie)


class Guard:
    """ASGI middleware. It leaves the user's name in the scope."""

    def __init__(self, app: ASGIApp, settings: Settings, passwords: Passwords, link: LoginLink | None) -> None:
        self._app = app
        self._settings = settings
        self._passwords = passwords
        self._link = link

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        try:
            responder = await self._admit(Request(scope))
        except Refusal as refusal:
            responder = refusal.response()
        except (PmuxError, OSError) as error:  # not for a stranger to read
            say(str(error))
            responder = Refusal(500, "the server cannot read its list of users").response()
        await responder(scope, receive, send_with_headers)

    async def _admit(self, request: Request) -> ASGIApp:
        if _is_cross_site(request):
            raise Refusal(403, "requests from other sites are refused; paste the address into the browser")
        if request.scope["path"] == OPEN_PATH:
            return self._app
        if not self._is_own_name(request.headers.get("host", "")):
            raise Refusal(403, "this server answers to localhost and its address only; see --behind-tls-proxy")
        if self._link and self._link.admits(request):
            return self._app
        if self._link and request.scope["path"] == "/" and self._link.redeem(request.query_params.get("token", "")):
            return self._welcome(self._link)
        name, password = _basic_credentials(request)
        if name and await self._passwords.is_right(name, password, client_address(request)):
            request.scope["user"] = name
            return self._app
        if self._link and not self._settings.users.hashes():
            raise Refusal(401, "open the link that `pmux serve` printed; it works once, and a restart makes another")
        challenge = {"WWW-Authenticate": 'Basic realm="pmux", charset="UTF-8"'}
        raise Refusal(401, "a user's name and password are needed", challenge)

    def _welcome(self, link: LoginLink) -> Response:
        response = RedirectResponse("./", 303)
        response.set_cookie(link.cookie_name, link.cookie, secure=self._settings.has_tls, httponly=True, samesite="lax")
        return response

    def _is_own_name(self, host: str) -> bool:
        """Anyone can point a name at 127.0.0.1 and so make a page same-origin with us. TLS stops that by itself."""
        if self._settings.has_tls or not host:
            return True
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name not in ("localhost", self._settings.bind.lower()):
                ipaddress.ip_address(name)
        except ValueError:
            return False
        return True


def client_address(request: Request) -> str:
    return request.client.host if request.client else ""


def _is_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def _is_cross_site(request: Request) -> bool:
    """Another port of this host is `same-site`, and may well be another user's."""
    headers = request.headers
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] not in ("same-origin", "none")
    source = headers.get("origin") or headers.get("referer")  # all that older browsers say
    try:
        return source is not None and urlsplit(source).netloc.lower() != headers.get("host", "").lower()
    except ValueError:
        return True


def _basic_credentials(request: Request) -> tuple[str, bytes]:
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    try:
        name, _, password = base64.b64decode(encoded.strip(), validate=True).partition(b":")
        return (name.decode(), password) if scheme.lower() == "basic" else ("", b"")
    except ValueError:
        return "", b""
