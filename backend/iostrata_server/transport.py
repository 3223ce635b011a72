"""How responses travel: at once, and compressed no harder than pays."""

import asyncio
import re
import socket
from functools import cached_property
from pathlib import Path
from typing import Any

from fastapi import Request, Response
from isal import isal_zlib
from starlette.datastructures import Headers
from starlette.middleware.gzip import GZipMiddleware, GZipResponder
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

_GZIPPED = {"Content-Encoding": "gzip", "Vary": "Accept-Encoding"}
_ASSET_TYPES = {"js": "text/javascript", "css": "text/css"}


class PromptHttp(H11Protocol):
    """asyncio leaves Nagle's algorithm on for a listener that it did not open, which holds each body for 40 ms."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super().connection_made(transport)


class _QuickGZip(GZipResponder):
    """ISA-L deflates several times as fast as zlib, and a little less tightly."""

    @cached_property
    def compressor(self) -> Any:
        return isal_zlib.compressobj(self.compresslevel, wbits=16 + isal_zlib.MAX_WBITS)


def _packed_asset(ui: Path, path: str) -> Response | None:
    """Read without a worker thread: while an analysis holds the interpreter, each change of thread waits for it."""
    asset = re.fullmatch(r"/(assets/[\w.-]{1,100}\.(js|css))", path, re.ASCII)
    if not asset or not (file := ui / f"{asset[1]}.gz").is_file():
        return None
    return Response(file.read_bytes(), media_type=_ASSET_TYPES[asset[2]], headers=_GZIPPED)


def compressing(app: ASGIApp, ui: Path) -> ASGIApp:
    """Someone waits for each answer of the API. Scripts and styles were compressed when they were built."""
    thorough = GZipMiddleware(app, compresslevel=6)

    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        answer: ASGIApp = thorough
        if scope["type"] == "http" and "gzip" in Headers(scope=scope).get("Accept-Encoding", ""):
            if scope["path"].startswith("/api/"):
                answer = _QuickGZip(app, thorough.minimum_size, compresslevel=1)
            elif scope["method"] == "GET":
                answer = _packed_asset(ui, scope["path"]) or thorough
        await answer(scope, receive, send)

    return wrapped


class PreparedJson:
    """An answer that many may ask for, which is written and compressed once."""

    def __init__(self, text: str) -> None:
        self._body = text.encode()

    @cached_property
    def _compressed(self) -> bytes:
        return isal_zlib.compress(self._body, 1, wbits=16 + isal_zlib.MAX_WBITS)

    def response_to(self, request: Request) -> Response:
        if "gzip" not in request.headers.get("Accept-Encoding", ""):
            return Response(self._body, media_type="application/json")
        return Response(self._compressed, media_type="application/json", headers=_GZIPPED)
