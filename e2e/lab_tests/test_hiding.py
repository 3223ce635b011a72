import re

import httpx
import pytest

from e2e.definitions import READ, chain, disks


@pytest.mark.full
def test_a_link_hides_real_serials_iqns_and_portals(lab):
    outcome = lab.measure(chain(disks(1), "iscsi_target", "iscsi_initiator"), READ)
    serial = outcome.settings("d1")["identity"]
    secrets = [re.escape(serial), r"iqn\.\d{4}", r"127\.0\.0\.1:3260"]

    def shown(**hiding):
        link = lab.dashboard.call("POST", "/shares", {"runs": [outcome.run["id"]], "view": {"tab": "setup"}} | hiding)
        url = link["url"].replace("/s/", "/api/shared/")
        text = "".join(httpx.get(f"{url}{form}").raise_for_status().text for form in ("", "/md", "/csv", "/html"))
        return [secret for secret in secrets if re.search(secret, text)]

    assert (shown(), shown(hide_hosts=True)) == (secrets, [])
