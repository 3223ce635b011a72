"""Prints the OpenAPI document, from which the frontend's types are made. It connects to nothing."""

import json

from iostrata_server.app import create_app
from iostrata_server.settings import Settings

print(json.dumps(create_app(Settings(database_url="postgresql://", redis_url="redis://")).openapi()))
