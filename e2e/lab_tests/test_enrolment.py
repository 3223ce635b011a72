"""A host with no package index joins by the commands that the dashboard shows."""

import pytest

from e2e.definitions import layer
from e2e.lab.guest import CONFIG, DASHBOARD_ADDRESS


@pytest.mark.full
def test_a_worker_installs_from_the_dashboard_alone(lab):
    lab.dashboard.call("DELETE", f"/hosts/{lab.dashboard.host('lab')['id']}")
    lab.sh(f"systemctl stop iostrata-worker; rm -r /opt/iostrata $(dirname {CONFIG})/credentials.json")
    # Debian 11 has been given a python3.11, as Ubuntu 22.04 has one, but no package of that name.
    system = "Ubuntu 22.04" if lab.guest.release == "bullseye" else "Debian"
    systems = lab.dashboard.call("POST", "/enrolments")["systems"]
    commands = next(each["commands"] for each in systems if each["title"].startswith(system))
    script = "\n".join(commands).replace("127.0.0.1", DASHBOARD_ADDRESS).replace("python3.11-venv", "")
    lab.sh(script)
    lab.guest.await_online()
    assert lab.measure([layer("file")]).invalid == []
