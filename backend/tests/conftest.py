import psycopg
import pytest

from backend.tests.scripted import ScriptedHost
from e2e.instance import Dashboard


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Dashboard(tmp_path_factory.mktemp("data"), "--no-worker") as dashboard:
        yield dashboard


@pytest.fixture
def paste(server):
    """Imports texts as the server suggests, and returns the answer."""

    def paste(*texts, **request):
        uploads = [server.http.post("/uploads", content=text).raise_for_status().json() for text in texts]
        files = [{"name": f"file {number}", "digest": each["digest"]} for number, each in enumerate(uploads, 1)]
        return server.call("POST", "/imports", {"files": files} | request)

    return paste


@pytest.fixture
def sql(server):
    """For states that only time or an older release would bring about."""

    def sql(statement, *values):
        with psycopg.connect(server.instance.database_url) as connection:
            connection.execute(statement, values)

    return sql


@pytest.fixture
def host(server):
    return ScriptedHost(server)


@pytest.fixture
def other_host(server):
    return ScriptedHost(server)
