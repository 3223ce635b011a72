import subprocess
import sys
from pathlib import Path

from backend.tests.scripted import ScriptedHost
from e2e.instance import Dashboard


def test_schemathesis_finds_no_server_error(tmp_path):
    with Dashboard(tmp_path / "data", "--no-worker") as server:
        host = ScriptedHost(server)
        host.measure(1000), host.measure(1100)
        # These would end the test's own sign-in, never answer, or send to a made-up address.
        users = "--exclude-path-regex=/worker/|/events$|/account/tokens/|/users/|/destinations"
        for token, routes in (
            (host.credentials["token"], "--include-path-regex=/worker/"),
            (server.instance.token, users),
        ):
            argv = [
                str(Path(sys.executable).with_name("schemathesis")),
                "run",
                f"{server.url}/api/openapi.json",
                routes,
            ]
            argv += ["--checks=not_a_server_error", "--phases=fuzzing", "--max-examples=15", "--seed=1"]
            argv += [
                "--generation-database=none",
                "--suppress-health-check=all",
                f"--header=Authorization: Bearer {token}",
            ]
            done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout[-8000:]
