"""Runs commands in a guest, through QEMU's guest agent."""

import base64
import json
import random
import socket
import threading
import time
from pathlib import Path
from typing import Any


class GuestError(Exception):
    pass


class Agent:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()

    def _ask(self, command: str, timeout_s: float, **arguments: object) -> Any:
        number = random.getrandbits(31)  # tells our answer from a late one to an earlier question
        with self._lock, socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(timeout_s)
            connection.connect(str(self._path))
            connection.sendall(json.dumps({"execute": command, "arguments": arguments, "id": number}).encode() + b"\n")
            with connection.makefile() as lines:
                for answer in map(json.loads, lines):
                    if answer.get("id") == number:
                        if "error" in answer:
                            raise GuestError(answer["error"]["desc"])
                        return answer["return"]
        raise ConnectionError("The guest has gone.")

    def answers(self) -> bool:
        try:
            self._ask("guest-ping", 3)
        except OSError:
            return False
        return True

    def start(self, script: str) -> int:
        arguments = ["-euo", "pipefail", "-c", script]
        started = self._ask("guest-exec", 120, path="/bin/bash", arg=arguments, **{"capture-output": True})
        return int(started["pid"])

    def finish(self, pid: int, check: bool = True) -> str:
        """The script's standard output. Without `check`, its errors follow."""
        began = time.monotonic()
        while not (status := self._ask("guest-exec-status", 120, pid=pid))["exited"]:
            if (waited_s := time.monotonic() - began) > 1800:
                raise GuestError("A command in the guest did not finish.")
            # The guest logs each question, and five a second took a fifteenth of its CPU.
            time.sleep(min(0.2 + waited_s / 10, 2))
        output, errors = (base64.b64decode(status.get(key, "")).decode() for key in ("out-data", "err-data"))
        if check and status.get("exitcode") != 0:
            raise GuestError(f"Status {status.get('exitcode')}\n{output}{errors}")
        return output if check else output + errors

    def run(self, script: str, check: bool = True) -> str:
        return self.finish(self.start(script), check)
