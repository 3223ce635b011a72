from datetime import datetime, timedelta

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pwdlib import PasswordHash
from pydantic import Field
from sqlalchemy import ColumnElement, delete, func, select

from iostrata_server.accounts.access import tokens
from iostrata_server.accounts.access.models import FailedSignIn, Role, Token, User
from iostrata_server.accounts.access.permissions import CurrentUser, Visitor, cookie_name, require_own_page
from iostrata_server.accounts.audit.recording import Audit, record
from iostrata_server.database import Database, Id, now
from iostrata_server.schema import View
from iostrata_spec.model import Name, Problem, Refusal, Spec

router = APIRouter(tags=["accounts"])

MOST_FAILURES_FOR_A_NAME = 10
# A whole office may share one, or everyone that of a proxy.
MOST_FAILURES_FOR_AN_ADDRESS = 100
_SIGN_IN_WINDOW = timedelta(minutes=5)
_PASSWORDS = PasswordHash.recommended()


class Account(View):
    name: str
    role: Role
    has_password: bool


class SessionView(View):
    user: Account | None


class Password(Spec):
    name: Name
    password: str = Field(max_length=1000)


class SignInLink(Spec):
    token: str = Field(max_length=200)


class PasswordChange(Spec):
    current: str = Field("", max_length=1000)
    new: str = Field(max_length=1000)


class TokenRequest(Spec):
    name: Name


class TokenView(View):
    id: int
    name: str
    created_at: datetime


class NewToken(View):
    token: str


def _view(user: User | None) -> SessionView:
    return SessionView(
        user=user and Account(name=user.name, role=user.role, has_password=user.password_hash is not None)
    )


def _start_session(user: User, session: Database, request: Request, response: Response) -> SessionView:
    response.set_cookie(
        cookie_name(request),
        tokens.issue(session, user, "session"),
        max_age=int(tokens.LIFETIMES["session"].total_seconds()),
        httponly=True,
        samesite="lax",
        secure=request.url.scheme == "https" or (request.app.state.settings.public_url or "").startswith("https:"),
    )
    record(session, user.name, request, "signed in", "")
    return _view(user)


@router.get("/session")
def get_session(user: Visitor) -> SessionView:
    return _view(user)


def _count_attempt(session: Database, address: str, name: str) -> ColumnElement[bool]:
    """As a failure, before the slow check, so that parallel guesses count too. Returns what finds its rows."""
    # A name may be a password that was typed into the wrong field.
    limits = {
        f"{address} {tokens.digest(name.lower())}": MOST_FAILURES_FOR_A_NAME,
        address: MOST_FAILURES_FOR_AN_ADDRESS,
    }
    session.execute(delete(FailedSignIn).where(FailedSignIn.at < now() - _SIGN_IN_WINDOW))
    session.add_all(rows := [FailedSignIn(key=key) for key in limits])
    session.commit()
    attempt = FailedSignIn.id.in_([row.id for row in rows])
    for key, most in limits.items():
        if (session.scalar(select(func.count()).where(FailedSignIn.key == key)) or 0) > most:
            # It tried no password, so it uses up nobody else's attempts.
            session.execute(delete(FailedSignIn).where(attempt))
            session.commit()
            whose = "from this address" if key == address else "for this name"
            raise HTTPException(429, f"Too many failed sign-ins {whose}. Wait five minutes.", {"Retry-After": "300"})
    return attempt


@router.post("/session", dependencies=[Depends(require_own_page)])
def sign_in(body: Password, session: Database, request: Request, response: Response) -> SessionView:
    attempt = _count_attempt(session, request.client.host if request.client else "", body.name)
    user = tokens.named(session, body.name)
    stored = user and user.password_hash
    matches = _PASSWORDS.verify(body.password, stored or _PASSWORDS.hash(tokens.new_secret()))
    if user is None or not matches:
        raise HTTPException(401, "That name and password do not match.")
    session.execute(delete(FailedSignIn).where(attempt))
    return _start_session(user, session, request, response)


@router.post("/session/link/owner")
def get_link_owner(body: SignInLink, session: Database, _: CurrentUser) -> SessionView:
    """Whom a link would sign in, if anyone. Asking does not use it up."""
    return _view(tokens.holder(session, body.token, "sign_in"))


@router.post("/session/link", dependencies=[Depends(require_own_page)])
def sign_in_by_link(body: SignInLink, session: Database, request: Request, response: Response) -> SessionView:
    user = tokens.spend(session, body.token, "sign_in")
    if user is None:
        remedy = "Sign in with your password, or ask an admin to reset it, which gives a new link."
        raise HTTPException(401, f"This link has been used or has expired. {remedy}")
    return _start_session(user, session, request, response)


@router.delete("/session", status_code=204, dependencies=[Depends(require_own_page)])
def sign_out(session: Database, request: Request, response: Response) -> None:
    tokens.spend(session, request.cookies.get(cookie_name(request), ""), "session")
    response.delete_cookie(cookie_name(request))


@router.put("/account/password", status_code=204)
def set_password(body: PasswordChange, user: CurrentUser, session: Database, request: Request) -> None:
    if user.password_hash and not _PASSWORDS.verify(body.current, user.password_hash):
        raise Refusal([Problem(path=("current",), message="That is not the current password.")])
    if len(body.new) < 10:
        raise Refusal([Problem(path=("new",), message="Use at least 10 characters.")])
    user.password_hash = _PASSWORDS.hash(body.new)
    record(session, user.name, request, "changed password", "")
    this_one = tokens.digest(request.cookies.get(cookie_name(request), ""))
    session.execute(delete(Token).where(Token.user_id == user.id, Token.kind == "session", Token.digest != this_one))


@router.get("/account/tokens")
def list_tokens(user: CurrentUser, session: Database) -> list[TokenView]:
    mine = select(Token).where(Token.user_id == user.id, Token.kind == "api").order_by(Token.id)
    return [TokenView.model_validate(token) for token in session.scalars(mine)]


@router.post("/account/tokens", status_code=201)
def create_token(body: TokenRequest, user: CurrentUser, session: Database, audit: Audit) -> NewToken:
    audit("made API token", body.name)
    return NewToken(token=tokens.issue(session, user, "api", body.name))


@router.delete("/account/tokens/{token_id}", status_code=204)
def revoke_token(token_id: Id, user: CurrentUser, session: Database, audit: Audit) -> None:
    mine = delete(Token).where(Token.id == token_id, Token.user_id == user.id, Token.kind == "api")
    if name := session.scalar(mine.returning(Token.name)):
        audit("revoked API token", name)
