"""Every failure leaves the API in one shape."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from psycopg.errors import DiskFull
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException

from iostrata_server.schema import View
from iostrata_spec.model import Problem, Refusal
from iostrata_spec.validation import describe, problems_of


class Error(View):
    message: str
    problems: list[Problem] = []


def error_response(status: int, message: str, problems: list[Problem] | None = None) -> JSONResponse:
    return JSONResponse(Error(message=message, problems=problems or []).model_dump(mode="json"), status)


def _refused(problems: list[Problem]) -> JSONResponse:
    return error_response(422, "\n".join(map(describe, problems)), problems)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    def http_error(request: Request, error: HTTPException) -> JSONResponse:
        response = error_response(error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(RequestValidationError)
    def invalid_request(request: Request, error: RequestValidationError) -> JSONResponse:
        return _refused(problems_of({**fault, "loc": fault["loc"][1:]} for fault in error.errors()))

    @app.exception_handler(Refusal)
    def refusal(request: Request, error: Refusal) -> JSONResponse:
        return _refused(error.problems)

    @app.exception_handler(OperationalError)
    def database_down(request: Request, error: OperationalError) -> JSONResponse:
        if isinstance(error.orig, DiskFull):
            return error_response(503, "The database's disk is full. Free some space on it.")
        return error_response(503, "The database does not answer. Try again in a moment.")
