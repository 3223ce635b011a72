import re
from itertools import islice

import httpx
import psycopg
import pytest
import redis

from e2e.definitions import definition, layer

OPEN_TO_ALL = re.compile(r"/api/(health|session.*|downloads/.*|worker/enrol|shared/.*)")
FROM_OUR_PAGE = {"X-Requested-With": "iostrata"}


def routes(server):
    paths = httpx.get(f"{server.url}/api/openapi.json", timeout=60).json()["paths"]
    return [
        (method, re.sub(r"{\w+}", "999999", path))
        for path in paths
        for method in paths[path]
        if not OPEN_TO_ALL.fullmatch(path)
    ]


def signed_in(server):
    browser = httpx.Client(base_url=f"{server.url}/api", headers=FROM_OUR_PAGE, timeout=60)
    token = server.command("link").stdout.strip().partition("#")[2]
    assert browser.post("/session/link", json={"token": token}).json()["user"]["name"] == "admin"
    return browser, token


def invited(server, name, role):
    browser = httpx.Client(base_url=server.url, headers=FROM_OUR_PAGE, timeout=60)
    token = server.call("POST", "/users", {"name": name, "role": role})["url"].partition("#")[2]
    assert browser.post("/api/session/link", json={"token": token}).json()["user"]["role"] == role
    return browser


def user_id(server, name):
    return next(user["id"] for user in server.get("/users") if user["name"] == name)


def test_every_route_refuses_strangers_link_holders_and_the_other_kind_of_token(server, host):
    link = server.call("POST", "/shares", {"runs": [host.measure(1000, rounds=1)]})["url"].rpartition("/")[2]
    assert len(routes(server)) > 70
    with httpx.Client(base_url=server.url, headers=FROM_OUR_PAGE, timeout=60) as stranger:
        for method, path in routes(server):
            wrong_kind = server.instance.token if "/worker/" in path else host.credentials["token"]
            bearers = ({"Authorization": f"Bearer {token}"} for token in (wrong_kind, link))
            for headers in ({}, {"Cookie": f"iostrata_session_{server.port}={link}"}, *bearers):
                assert stranger.request(method, path, headers=headers, json={}).status_code == 401, (method, path)


def test_a_removed_persons_event_stream_ends(server, host):
    run_id = server.launch(definition([layer("file")], host=host.name))
    with invited(server, "Leaver", "viewer").stream("GET", f"/api/runs/{run_id}/events") as stream:
        events = (line for line in stream.iter_lines() if line.startswith("data: "))
        next(events)
        server.call("DELETE", f"/users/{user_id(server, 'Leaver')}")
        assert len(list(islice(events, 5))) < 5
    assert server.get(f"/runs/{run_id}")["state"] == "queued"


def test_every_route_holds_to_the_roles(server):
    def refused(role):
        browser = invited(server, f"A {role}", role)
        others = [(method, path) for method, path in routes(server) if "/worker/" not in path]
        return {
            f"{method} {path}" for method, path in others if browser.request(method, path, json={}).status_code == 403
        }

    for_admins = {
        f"{method} {path}"
        for method, path in routes(server)
        if re.match("/api/(users|audit|enrolments|destinations|notices)", path)
    }
    assert refused("operator") == for_admins | {"delete /api/hosts/999999"}
    by_viewers = refused("viewer")
    assert {each for each in by_viewers if each.startswith("get")} == {
        "get /api/users",
        "get /api/audit",
        "get /api/destinations",
        "get /api/notices",
        "get /api/shares",
        "get /api/shares/999999/hidden",
        "get /api/shares/write-ups",
    }
    writing = {f"{method} {path}" for method, path in routes(server) if method != "get" and "/worker/" not in path}
    only_reading = (
        r"post /api/(\w+/check|workloads/parse|topologies/script|documents/|sizing|(group-)?runs/preview|comparisons)"
        r"|post /api/exports/|\w+ /api/account/"
    )
    assert writing - by_viewers == {each for each in writing if re.match(only_reading, each)}


def test_a_role_change_or_removal_takes_effect_at_once(server):
    browser = invited(server, "Sam", "admin")
    token = browser.post("/api/account/tokens", json={"name": "mine"}).json()["token"]
    enrolment = {"token": browser.post("/api/enrolments").json()["token"], "hostname": "late"}
    script = httpx.Client(base_url=server.url, headers={"Authorization": f"Bearer {token}"}, timeout=60)
    server.call("PUT", f"/users/{user_id(server, 'Sam')}/role", {"role": "viewer"})
    assert [each.get("/api/users").status_code for each in (browser, script)] == [403, 403]
    assert httpx.post(f"{server.url}/api/worker/enrol", json=enrolment, timeout=60).status_code == 401
    server.call("DELETE", f"/users/{user_id(server, 'Sam')}")
    assert [each.get("/api/runs").status_code for each in (browser, script)] == [401, 401]


def test_the_last_admin_stays(server):
    path = f"/users/{user_id(server, 'admin')}"
    assert [
        server.http.delete(path).status_code,
        server.http.put(f"{path}/role", json={"role": "viewer"}).status_code,
    ] == [409, 409]


def test_an_admin_resets_a_password_from_the_command_line(server):
    browser = invited(server, "Kim", "viewer")
    browser.put("/api/account/password", json={"new": "soon forgotten"})
    token = server.command("link", "--user", "kim", "--reset-password").stdout.strip().partition("#")[2]
    assert browser.get("/api/runs").status_code == 401
    user = browser.post("/api/session/link", json={"token": token}).json()["user"]
    assert user == {"name": "Kim", "role": "viewer", "has_password": False}


def test_the_audit_log_says_who_did_what(server, host):
    browser, run_id = invited(server, "Ola", "operator"), server.launch(definition([layer("file")], host=host.name))
    browser.post(f"/api/runs/{run_id}/cancel")
    browser.post("/api/shares", json={"runs": [run_id]})
    browser.delete(f"/api/runs/{run_id}?with_links=true")
    entries = server.get("/audit")[3::-1]
    assert [(each["actor"], each["action"]) for each in entries] == [
        ("admin", "launched"),
        ("Ola", "cancelled"),
        ("Ola", "shared"),
        ("Ola", "deleted"),
    ]
    assert all(f"run {run_id}" in each["subject"] for each in entries)


def test_the_database_holds_no_password_or_token(server, host):
    browser = invited(server, "Noor", "viewer")
    browser.put("/api/account/password", json={"new": "correct horse"})
    with psycopg.connect(server.instance.database_url) as connection:
        stored = str(
            [
                connection.execute(f"SELECT * FROM {table}").fetchall()
                for table in ("users", "tokens", "hosts", "audit_entries")
            ]
        )
    secrets = [
        "correct horse",
        server.instance.token,
        *browser.cookies.values(),
        host.credentials["token"],
        host.credentials["broker_password"],
    ]
    assert "$argon2" in stored
    assert [each for each in secrets if each in stored] == []


def test_a_link_signs_in_once(server):
    browser, token = signed_in(server)
    assert browser.get("/hosts").status_code == 200
    assert "has been used" in browser.post("/session/link", json={"token": token}).json()["message"]
    cookies = dict(browser.cookies)
    browser.delete("/session")
    assert httpx.get(f"{server.url}/api/hosts", cookies=cookies, timeout=60).status_code == 401


def test_another_sites_page_cannot_act_with_the_cookie(server):
    browser, _ = signed_in(server)
    assert httpx.post(f"{server.url}/api/enrolments", cookies=dict(browser.cookies), timeout=60).status_code == 403


def test_passwords_sign_in_and_guessing_is_limited(server):
    browser, _ = signed_in(server)
    assert browser.put("/account/password", json={"new": "short"}).json()["problems"][0]["path"] == ["new"]
    assert browser.put("/account/password", json={"new": "long enough now"}).status_code == 204
    assert browser.post("/session", json={"name": "Admin", "password": "long enough now"}).status_code == 200
    guesses = [browser.post("/session", json={"name": "admin", "password": "guess"}).status_code for _ in range(11)]
    assert guesses == [401] * 10 + [429]
    assert browser.post("/session", json={"name": "ADMIN", "password": "long enough now"}).status_code == 429
    assert browser.post("/session", json={"name": "colleague", "password": "guess"}).status_code == 401


def test_guessing_at_many_names_is_limited_too(server, sql):
    sql("INSERT INTO failed_sign_ins (address, at) SELECT '127.0.0.1', now() FROM generate_series(1, 100)")
    answer = signed_in(server)[0].post("/session", json={"name": "another", "password": "guess"})
    sql("DELETE FROM failed_sign_ins")
    assert (answer.status_code, "from this address" in answer.json()["message"]) == (429, True)


def test_an_api_token_works_until_revoked(server):
    headers = {"Authorization": f"Bearer {server.call('POST', '/account/tokens', {'name': 'nightly'})['token']}"}
    assert httpx.get(f"{server.url}/api/runs", headers=headers, timeout=60).status_code == 200
    server.call("DELETE", f"/account/tokens/{server.get('/account/tokens')[-1]['id']}")
    assert httpx.get(f"{server.url}/api/runs", headers=headers, timeout=60).status_code == 401


def test_an_enrolment_token_works_once(server):
    enrolment = {"token": server.call("POST", "/enrolments")["token"], "hostname": "once"}
    assert [httpx.post(f"{server.url}/api/worker/enrol", json=enrolment, timeout=60).status_code for _ in range(2)] == [
        200,
        401,
    ]


def test_a_hosts_redis_user_reaches_only_its_own_keys(server, host, other_host):
    client = redis.Redis(
        port=server.redis_port, username=host.broker["user"], password=host.credentials["broker_password"]
    )
    assert client.llen(f"{host.broker['key_prefix']}runs") == 0
    for forbidden in (
        ("LPUSH", f"{other_host.broker['key_prefix']}runs", "x"),
        ("FLUSHALL",),
        ("KEYS", "*"),
        ("ACL", "LIST"),
    ):
        with pytest.raises(redis.exceptions.NoPermissionError):
            client.execute_command(*forbidden)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b" " * (17 * 1024**2), 413),
        (b"[" * 100_000, 400),
        (b"[" * 65 + b"]" * 65, 400),
        (b'{"name": "\\ud800\\u0000"}', 422),
    ],
    ids=["size", "overflow", "nesting", "unicode"],
)
def test_an_outlandish_request_is_refused(server, body, status):
    assert (
        server.http.post("/workloads", content=body, headers={"Content-Type": "application/json"}).status_code == status
    )
