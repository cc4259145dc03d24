"""Which requests reach the review pages at all, and what browsers are told to do with the answers."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from ipaddress import ip_address

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

from node.config.settings import Web

LARGEST_FORM = 32_768
THIS_MACHINE = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]{1,5})?")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    # With `no-referrer`, browsers leave the origin out of our own forms too.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


@dataclass(frozen=True)
class Caller:
    origin: str
    """That of the pages, as the browser sees them."""
    address: str

    @property
    def secure(self) -> bool:
        return self.origin.startswith("https:")


def caller_of(request: Request, web: Web) -> Caller | None:
    """None unless the request names our own host, and has crossed no network in the clear."""
    host, peer = request.headers.get("host", "").lower(), request.client.host if request.client else "0.0.0.0"
    named = web.url if f"https://{host.removesuffix(':443')}" == web.url else None
    if request.scope["scheme"] == "https":
        return Caller(named, peer) if named else None
    if not (ip_address(peer).is_loopback or any(ip_address(peer) in network for network in web.proxies)):
        return None
    forwarded_for, scheme = (",".join(request.headers.getlist(f"x-forwarded-{name}")) for name in ("for", "proto"))
    if forwarded_for or scheme or "forwarded" in request.headers:
        # The last address is the proxy's word; those before it are the caller's own.
        return Caller(named, forwarded_for.split(",")[-1].strip()[:64] or peer) if named and scheme == "https" else None
    return Caller(f"http://{host}", peer) if THIS_MACHINE.fullmatch(host) else None


async def guard(web: Web, request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    request.state.caller = caller = caller_of(request, web)
    response = _refusal(web, request, caller) or await answer(request)
    response.headers.update(HEADERS)
    return response


def _refusal(web: Web, request: Request, caller: Caller | None) -> Response | None:
    if caller is None:
        where = f"at http://localhost:{web.port} on the node's own machine. For others, set up HTTPS under [web]"
        if web.url:
            where = f"at {web.url}. A proxy must be in `proxies`, keep the Host header and set X-Forwarded-Proto"
        return PlainTextResponse(f"The review pages are {where}.\n", 403)
    if request.method in ("GET", "HEAD"):
        return None
    if request.headers.get("origin", caller.origin) != caller.origin:
        return PlainTextResponse("Another site sent this form. Nothing was changed.\n", 403)
    if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > LARGEST_FORM:
        return PlainTextResponse(f"A form must state its length, of at most {LARGEST_FORM:,} bytes.\n", 413)
    return None
