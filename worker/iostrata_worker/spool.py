"""Events wait here, on disk, until the server has them."""

import sqlite3
import threading
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from iostrata_spec.protocol.events import Event, Sampled, StepProgressed, SyncMarked

_MOST_BATCH_BYTES = 2_000_000

_SCHEMA = """
PRAGMA journal_mode = WAL;
-- Flushing for each sample would disturb a trial on the same disk.
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS events (
    number INTEGER PRIMARY KEY AUTOINCREMENT, run_id INTEGER NOT NULL, attempt INTEGER NOT NULL, body TEXT NOT NULL
);
"""

_Row = tuple[int, int, int, str]


@dataclass(frozen=True)
class Pending:
    run_id: int
    attempt: int
    first_number: int
    bodies: list[str]


class Spool:
    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path, check_same_thread=False, isolation_level=None, timeout=30)
        self._database.executescript(_SCHEMA)
        self._lock = threading.RLock()
        self._last_number = 0
        self._sent_number = 0
        # While the disk is full, so that the run's end can still be told.
        self._in_memory: list[_Row] = []
        self.filled = threading.Event()
        # It holds more than routine readings.
        self.urgent = threading.Event()

    def newest_number(self) -> int:
        with self._lock:
            (stored,) = self._database.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence").fetchone()
            return max(self._last_number, int(stored))

    def append(self, run_id: int, attempt: int, event: Event) -> str | None:
        """Returns why the event could not be written to disk, if so."""
        problem = None
        with self._lock:
            self._last_number = self.newest_number() + 1
            row = (self._last_number, run_id, attempt, event.model_dump_json())
            try:
                self._database.execute("INSERT INTO events VALUES (?, ?, ?, ?)", row)
            except sqlite3.OperationalError as error:
                self._in_memory.append(row)
                problem = str(error)
        if not isinstance(event, Sampled | StepProgressed | SyncMarked):
            self.urgent.set()
        self.filled.set()
        return problem

    def _rows(self, most: int) -> list[_Row]:
        query = "SELECT * FROM events WHERE number > ? ORDER BY number LIMIT ?"
        with self._lock:
            return sorted(self._database.execute(query, (self._sent_number, most)).fetchall() + self._in_memory)[:most]

    def holds(self, run_id: int) -> bool:
        with self._lock:
            stored = self._database.execute("SELECT 1 FROM events WHERE run_id = ? LIMIT 1", (run_id,)).fetchone()
            return bool(stored) or any(row[1] == run_id for row in self._in_memory)

    def oldest(self, most: int) -> Pending | None:
        rows = self._rows(most)
        if not rows:
            return None
        number, run_id, attempt, _ = rows[0]
        bodies: list[str] = []
        size = 0
        for row in takewhile(lambda row: row[:3] == (number + len(bodies), run_id, attempt), rows):
            bodies.append(row[3])
            if (size := size + len(row[3])) > _MOST_BATCH_BYTES:
                break
        return Pending(run_id, attempt, number, bodies)

    def discard(self, batch: Pending) -> None:
        with self._lock:
            self._sent_number = batch.first_number + len(batch.bodies) - 1
            self._in_memory = [row for row in self._in_memory if row[0] > self._sent_number]
            with suppress(sqlite3.OperationalError):  # on a full disk they go with a later batch
                self._database.execute("DELETE FROM events WHERE number <= ?", (self._sent_number,))
