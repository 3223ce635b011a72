import re

import httpx
import pytest
import redis

OPEN_TO_ALL = re.compile(r"/api/(health|session.*|downloads/.*|worker/enrol|shared/.*)")
FROM_OUR_PAGE = {"X-Requested-With": "iostrata"}


def routes(server):
    paths = httpx.get(f"{server.url}/api/openapi.json").json()["paths"]
    return [
        (method, re.sub(r"{\w+}", "1", path))
        for path in paths
        for method in paths[path]
        if not OPEN_TO_ALL.fullmatch(path)
    ]


def signed_in(server):
    browser = httpx.Client(base_url=f"{server.url}/api", headers=FROM_OUR_PAGE)
    token = server.command("link").stdout.strip().partition("#")[2]
    assert browser.post("/session/link", json={"token": token}).json()["user"]["name"] == "admin"
    return browser, token


def test_every_route_refuses_strangers_and_the_other_kind_of_token(server, host):
    assert len(routes(server)) > 30
    with httpx.Client(base_url=server.url) as stranger:
        for method, path in routes(server):
            wrong_kind = server.instance.token if "/worker/" in path else host.credentials["token"]
            for headers in ({}, {"Authorization": f"Bearer {wrong_kind}"}):
                assert stranger.request(method, path, headers=headers, json={}).status_code == 401, (method, path)


def test_a_link_signs_in_once(server):
    browser, token = signed_in(server)
    assert browser.get("/hosts").status_code == 200
    assert "has been used" in browser.post("/session/link", json={"token": token}).json()["message"]
    cookies = dict(browser.cookies)
    browser.delete("/session")
    assert httpx.get(f"{server.url}/api/hosts", cookies=cookies).status_code == 401


def test_another_sites_page_cannot_act_with_the_cookie(server):
    browser, _ = signed_in(server)
    assert httpx.post(f"{server.url}/api/enrolments", cookies=dict(browser.cookies)).status_code == 403


def test_passwords_sign_in_and_guessing_is_limited(server):
    browser, _ = signed_in(server)
    assert browser.put("/account/password", json={"new": "short"}).json()["problems"][0]["path"] == ["new"]
    assert browser.put("/account/password", json={"new": "long enough now"}).status_code == 204
    assert browser.post("/session", json={"name": "Admin", "password": "long enough now"}).status_code == 200
    guesses = [browser.post("/session", json={"name": "admin", "password": "guess"}).status_code for _ in range(11)]
    assert guesses == [401] * 10 + [429]


def test_an_api_token_works_until_revoked(server):
    headers = {"Authorization": f"Bearer {server.call('POST', '/account/tokens', {'name': 'nightly'})['token']}"}
    assert httpx.get(f"{server.url}/api/runs", headers=headers).status_code == 200
    server.call("DELETE", f"/account/tokens/{server.get('/account/tokens')[-1]['id']}")
    assert httpx.get(f"{server.url}/api/runs", headers=headers).status_code == 401


def test_an_enrolment_token_works_once(server):
    enrolment = {"token": server.call("POST", "/enrolments")["token"], "hostname": "once"}
    assert [httpx.post(f"{server.url}/api/worker/enrol", json=enrolment).status_code for _ in range(2)] == [200, 401]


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


def test_a_worker_of_another_protocol_is_told_so(server, host):
    answer = host.post("/hello", {"protocol": 99, "inventory": server.host(host.name)["inventory"]})
    assert "speaks worker protocol 1" in answer.json()["message"]


@pytest.mark.parametrize(
    ("body", "status"),
    [(b" " * (17 * 1024**2), 413), (b"[" * 100_000, 400), (b'{"name": "\\ud800\\u0000"}', 422)],
    ids=["size", "nesting", "unicode"],
)
def test_an_outlandish_request_is_refused(server, body, status):
    assert (
        server.http.post("/workloads", content=body, headers={"Content-Type": "application/json"}).status_code == status
    )
