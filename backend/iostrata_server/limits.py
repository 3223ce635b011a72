"""What any request's body may hold."""

from fastapi import HTTPException, Request

from iostrata_spec.units import MIB

MOST_REQUEST_BYTES = 16 * MIB
MOST_NESTING = 64


async def within_limits(request: Request) -> None:
    """FastAPI has parsed the body by now. It answers 400 itself to nesting that overflows the parser."""
    if request.scope["route"].body_field is None or "json" not in request.headers.get("content-type", ""):
        return
    level = [await request.json()] if await request.body() else []
    for _ in range(MOST_NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return
        level = [
            inner
            for container in containers
            for inner in (container.values() if isinstance(container, dict) else container)
        ]
    raise HTTPException(400, f"The request is nested more than {MOST_NESTING} levels deep.")
