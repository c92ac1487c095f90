"""Who may ask the app for anything: its own pages, in a browser that has given the secret."""

import hmac
from collections.abc import Callable

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fcluster.review.site import Site

HEALTH_PATH = "/healthz"
MAX_BODY_MB = 25
MAX_LOGIN_BYTES = 4096
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "media-src 'self' blob:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # A face or a name in a browser's cache would be out of the reach of `forget`.
    "Cache-Control": "no-store",
}


class Guard:
    """Middleware. `login_page` is what a browser without the secret gets."""

    def __init__(self, app: ASGIApp, site: Site, login_page: Callable[[], Response]) -> None:
        self._app, self._site, self._login_page = app, site, login_page
        self._token = hmac.new(site.secret.encode(), b"cookie", "sha256").hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = Request(scope, receive)
        answer = (
            _health(request) or self._refusal(request) or await self._login(request) or self._app
        )
        return await answer(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        headers = request.headers
        if not self._site.answers_to(headers.get("host", "")):
            return PlainTextResponse("This host name is not the app's. Start it with --url.", 421)
        if self._is_from_another_site(request):
            return PlainTextResponse("Requests from other sites are refused.", 403)
        if "transfer-encoding" in headers:
            return PlainTextResponse("A request must state its length.", 411)
        if int(headers.get("content-length", 0)) > MAX_BODY_MB * 1e6:
            return PlainTextResponse(f"That is over the limit of {MAX_BODY_MB} MB.", 413)
        return None

    def _is_from_another_site(self, request: Request) -> bool:
        """Another site may link to a page, and no more. Another port is another site too."""
        headers = request.headers
        own = (None, self._site.url, f"http://{headers['host']}", f"https://{headers['host']}")
        if headers.get("origin") not in own:
            return True
        is_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        return headers.get("sec-fetch-site", "none") not in ("same-origin", "none") and not is_link

    async def _login(self, request: Request) -> Response | None:
        """None for a request that may pass."""
        # Cookies are shared by all the ports of a host, on which other apps like this may run.
        cookie, path = f"fcluster_review_{self._site.port}", request.scope["path"]
        if (request.method, path) == ("POST", "/login"):
            is_short = int(request.headers.get("content-length", 0)) <= MAX_LOGIN_BYTES
            if not (is_short and _equal(await request.body(), self._site.secret)):
                return PlainTextResponse("That is not the secret.", 401)
            response = Response(status_code=204)
            is_secure = request.headers.get("origin", "").startswith("https:")
            response.set_cookie(cookie, self._token, httponly=True, secure=is_secure)
            return response
        if path.startswith("/static/") or _equal(
            request.cookies.get(cookie, "").encode(), self._token
        ):
            return None
        return self._login_page()


def _health(request: Request) -> Response | None:
    """A load balancer's check has no secret, and names the app by its IP address."""
    return PlainTextResponse("ok") if request.scope["path"] == HEALTH_PATH else None


def _equal(given: bytes, wanted: str) -> bool:
    return hmac.compare_digest(given, wanted.encode())
