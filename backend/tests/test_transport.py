"""How the pages' scripts travel."""

import re

import httpx


def test_a_script_is_the_same_whether_or_not_it_travels_compressed(server):
    script = server.url + re.search(r'src="(/assets/[^"]+\.js)"', httpx.get(server.url).text)[1]
    packed, plain = (httpx.get(script, headers={"Accept-Encoding": coding}) for coding in ("gzip", "identity"))
    assert (packed.headers["Content-Encoding"], plain.headers.get("Content-Encoding")) == ("gzip", None)
    assert packed.content == plain.content
    for name in ("Content-Type", "Cache-Control", "Content-Security-Policy"):
        assert packed.headers[name] == plain.headers[name]
    assert httpx.get(f"{server.url}/assets/gone.js").status_code == 404
