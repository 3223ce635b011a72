"""The command line's way to the API."""

import os
import sys
from typing import Any, NoReturn

import httpx

from iostrata_server.local.instance import Instance
from iostrata_spec.locations import default_data_dir


def fail(message: str) -> NoReturn:
    sys.exit(f"iostrata: {message}")


class Api:
    def __init__(self) -> None:
        url, token = os.environ.get("IOSTRATA_URL"), os.environ.get("IOSTRATA_TOKEN")
        if url and not token:
            fail("IOSTRATA_URL is set, but IOSTRATA_TOKEN is not. Make a token on the dashboard's Account page.")
        if not url:
            instance = Instance.load(default_data_dir()) or fail(
                f"No dashboard is running on {default_data_dir()}. "
                "Start one with `iostrata up`, or set IOSTRATA_URL and IOSTRATA_TOKEN."
            )
            url, token = instance.url, instance.token
        self._url = url.strip().rstrip("/")
        self._http = httpx.Client(headers={"Authorization": f"Bearer {(token or '').strip()}"}, timeout=60)

    def call(self, method: str, path: str, **options: Any) -> Any:
        try:
            return self._answer(self._http.request(method, f"{self._url}/api{path}", **options))
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            fail(f"No answer from {self._url}: {error}")

    def poll(self, path: str) -> Any:
        """None while the dashboard is away. The run goes on without it."""
        try:
            response = self._http.get(f"{self._url}/api{path}")
        except httpx.TransportError:
            return None
        return None if response.is_server_error else self._answer(response)

    def _answer(self, response: httpx.Response) -> Any:
        is_json = response.headers.get("content-type") == "application/json"
        if not response.is_success:
            fail(response.json().get("message") if is_json else f"{self._url} answered {response.status_code}.")
        return response.json() if is_json and response.content else None
