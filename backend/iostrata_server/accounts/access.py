"""Who is asking."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from iostrata_server.accounts import tokens
from iostrata_server.accounts.models import User
from iostrata_server.database import Database

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, and two dashboards may share a machine."""
    return f"iostrata_session_{request.url.port or 0}"


def require_own_page(request: Request) -> None:
    """Another site's page cannot add this header without a CORS grant, and we make none."""
    if request.method != "GET" and request.headers.get("X-Requested-With") != "iostrata":
        raise HTTPException(403, "A browser's request needs the header X-Requested-With: iostrata.")


def _visitor(request: Request, session: Database, bearer: Bearer) -> User | None:
    if bearer:
        return tokens.holder(session, bearer.credentials, "api")
    if cookie := request.cookies.get(cookie_name(request)):
        require_own_page(request)
        return tokens.holder(session, cookie, "session")
    return None


Visitor = Annotated[User | None, Depends(_visitor)]


def signed_in(user: Visitor) -> User:
    if user is None:
        raise HTTPException(401, "Sign in first, or send a valid API token.")
    return user


CurrentUser = Annotated[User, Depends(signed_in)]
