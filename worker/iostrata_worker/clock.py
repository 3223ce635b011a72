"""The server's time, kept on this host's monotonic clock, so that hosts share one axis whatever their skew."""

import math
import time

# A measurement of the offset loses its worth at about the rate that crystals drift.
_DRIFT = 1e-4
_AGREEING_MS = 250


class Clock:
    def __init__(self) -> None:
        self._offset_s = time.time() - time.monotonic()
        self._error_s = math.inf
        self._measured_at = 0.0

    def observe(self, server_time_ms: int, sent: float, received: float) -> None:
        """Takes the server's time from a reply. The quickest round trip bounds it best."""
        error_s = (received - sent) / 2
        if error_s < self._error_s + (received - self._measured_at) * _DRIFT:
            self._offset_s = server_time_ms / 1000 - (sent + received) / 2
            self._error_s, self._measured_at = error_s, received

    def at(self, monotonic: float) -> int:
        return round((monotonic + self._offset_s) * 1000)

    def now(self) -> int:
        return self.at(time.monotonic())

    def ahead_ms(self) -> int:
        """Of this host's own clock, by which the recorder dates its seconds. 0 where the two agree well enough."""
        ahead_ms = self.now() - round(1000 * time.time())
        return ahead_ms if abs(ahead_ms) > max(_AGREEING_MS, 1000 * self._error_s) else 0
