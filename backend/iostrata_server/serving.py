"""The application as each process of `iostrata serve` makes it."""

from fastapi import FastAPI

from iostrata_server.app import create_app
from iostrata_server.settings import Settings
from iostrata_spec.logs import start_logging


def app_from_environment() -> FastAPI:
    start_logging("iostrata_server", verbose=True)
    return create_app(Settings())
