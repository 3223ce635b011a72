"""Scripted hosts that share a label."""

import secrets

import psycopg

from backend.tests.scripted import ScriptedHost
from e2e.definitions import READ, chain, definition, disks, layer

RUN = definition(chain(disks(2), "volume_group", layer("striped_lv", "lv")), [READ], rounds=3, name="Nightly")


def device(path, **changes):
    facts = {"binds": "disk", "value": path, "identity": secrets.token_hex(6), "size_bytes": 100 * 1024**3}
    return facts | {"model": "Acme SSD", "is_local": True} | changes


def keep_online(server):
    """In place of heartbeats, however slowly the test goes. A host that a test has silenced stays silent."""
    with psycopg.connect(server.instance.database_url) as connection:
        connection.execute("UPDATE hosts SET seen_at = now() + '1 hour' WHERE seen_at > now() - interval '5 minutes'")


def member(server, label, name="member", allowed=None, **facts):
    allowed = allowed or [device("/dev/sdb"), device("/dev/sdc")]
    host = ScriptedHost(server, name, allowed=allowed, **facts)
    host.allowed, host.id = allowed, server.get(f"/fleet?text={host.name}")["newest"]["id"]
    server.call("POST", "/fleet/labels", {"hosts": [host.id], "add": [label]})
    return host


def preview(server, label, **group):
    keep_online(server)
    request = {"definition": RUN, "group": {"label": label} | group}
    return request, server.call("POST", "/group-runs/preview", request)["members"]


def identities(members):
    return [own["identity"] for each in members for own in each["overwrites"]]


def launch(server, label, **group):
    request, members = preview(server, label, **group)
    return server.call("POST", "/group-runs", request | {"overwrite": identities(members)})


def healthy(layers):
    return 2000 if layers == ["lv"] else 1000 * len(layers)


def slower(layers):
    return healthy(layers) / 2
