"""How responses travel: at once, and compressed no harder than pays."""

import asyncio
import socket

from starlette.middleware.gzip import GZipMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol


class PromptHttp(H11Protocol):
    """asyncio leaves Nagle's algorithm on for a listener that it did not open, which holds each body for 40 ms."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super().connection_made(transport)


def compressing(app: ASGIApp) -> ASGIApp:
    """Someone waits for each answer of the API. Pages and scripts are fetched once, and then cached."""
    quick, small = GZipMiddleware(app, compresslevel=1), GZipMiddleware(app, compresslevel=6)

    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        await (quick if scope.get("path", "").startswith("/api/") else small)(scope, receive, send)

    return wrapped
