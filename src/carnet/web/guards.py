"""Access checks for the server.

- Host must be a loopback name, on any port, as an SSH tunnel changes the port. That stops DNS rebinding.
- Origin, when a browser sends one, must be this very server. That stops other sites' forms and scripts.
- The token changes things, and travels only in `Authorization`. Browsers send a cookie to every port of a host
  (RFC 6265, section 8.5), so the cookie is a separate secret, and it only reads.
"""

import re
import secrets
from dataclasses import dataclass, field

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from carnet.web.failures import refusal

_LOOPBACK_HOST = re.compile(r"(?:localhost|127\.0\.0\.1|\[::1\])(?::(?P<port>\d{1,5}))?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; media-src 'self' blob:; "
        "connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def new_secret() -> str:
    return secrets.token_urlsafe(24)


@dataclass
class Secrets:
    token: str = field(default_factory=new_secret)
    cookie: str = field(default_factory=new_secret)
    ticket: str = field(default_factory=new_secret)
    """Buys the token, once. It is what the browser is started with, as any user can read a command line."""


class Guards:
    def __init__(self, app: ASGIApp, secrets: Secrets) -> None:
        self._app = app
        self._secrets = secrets

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        request = Request(scope)
        host = _LOOPBACK_HOST.fullmatch(request.headers.get("host", ""))
        cookie_name = f"carnet-{host['port'] if host else ''}"
        signs_in = host and _is(request.query_params.get("token"), self._secrets.token)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if request.url.path.startswith("/static/"):
                    headers["Cache-Control"] = "no-cache"
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                if signs_in:
                    cookie = f"{cookie_name}={self._secrets.cookie}; Path=/; HttpOnly; SameSite=Strict"
                    headers.append("Set-Cookie", cookie)
            await send(message)

        if not host:
            answer: Response | None = refusal(request, 403, "Carnet answers only to localhost, 127.0.0.1 and [::1].")
        else:
            # A page keeps the token in its address, so an old or made-up one must not open a page.
            has_cookie = _is(request.cookies.get(cookie_name), self._secrets.cookie)
            may_read = bool(signs_in) or (has_cookie and "token" not in request.query_params)
            answer = self._stop(request, may_read)
        await (answer or self._app)(scope, receive, send_guarded)

    def _stop(self, request: Request, may_read: bool) -> Response | None:
        """The answer to a request that goes no further."""
        if request.headers.get("origin", f"http://{request.headers['host']}") != f"http://{request.headers['host']}":
            return refusal(request, 403, "The request comes from another site, so it was refused.")
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and _is(bearer, self._secrets.token):
            return None
        if request.method not in ("GET", "HEAD"):
            status = 403 if may_read else 401
            return refusal(
                request, status, "A change needs this launch's token. Open the address that `carnet` printed."
            )
        if _is(request.query_params.get("ticket"), self._secrets.ticket):
            self._secrets.ticket = new_secret()
            return RedirectResponse(request.url.replace(query=f"token={self._secrets.token}"), 303)
        if may_read or request.url.path.startswith("/static/"):
            return None
        return refusal(request, 401, "Open the address that `carnet` printed. Its token is new at each launch.")


def _is(offered: str | None, secret: str) -> bool:
    return offered is not None and secrets.compare_digest(offered.encode(errors="replace"), secret.encode())
