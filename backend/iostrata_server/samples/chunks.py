"""Packs one series' samples into bytes."""

import zlib
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from iostrata_server.analysis.iostat import Rows, metrics_of
from iostrata_spec.protocol import COUNTERS, SeriesKind

CHUNK_SAMPLES = 256

Reduction = Literal["mean", "min", "max"]


def row_width(kind: SeriesKind) -> int:
    return 2 + len(COUNTERS[kind])


def encode(rows: Rows) -> bytes:
    """Stored column by column and byte by byte, which puts the zeros of the high bytes side by side."""
    columns = rows.T.astype("<i8", order="C")
    columns[0, 1:] = np.diff(rows[:, 0])
    return zlib.compress(columns.view(np.uint8).reshape(-1, 8).T.tobytes())


def decode(kind: SeriesKind, data: bytes) -> Rows:
    planes = np.frombuffer(zlib.decompress(data), np.uint8).reshape(8, -1)
    columns = planes.T.copy().view("<i8").reshape(row_width(kind), -1)
    columns[0] = np.cumsum(columns[0])
    return columns.T


@dataclass(frozen=True)
class Spans:
    """Stretches of time: single samples, whole chunks, or a chart's buckets."""

    # Each row has its stretch's last moment and the sums of the rest, from which the means follow.
    rows: Rows
    # A column for each metric.
    lowest: NDArray[np.float32]
    highest: NDArray[np.float32]

    @classmethod
    def of_samples(cls, kind: SeriesKind, rows: Rows) -> "Spans":
        values = np.column_stack(list(metrics_of(kind, rows).values())).astype(np.float32)
        return cls(rows, values, values)

    @classmethod
    def of_rollups(cls, kind: SeriesKind, rollups: list[bytes]) -> "Spans":
        table = np.frombuffer(b"".join(rollups), np.uint8).reshape(len(rollups), -1)
        split = row_width(kind) * 8
        lowest, highest = np.hsplit(table[:, split:].copy().view("<f4"), 2)
        return cls(table[:, :split].copy().view("<i8"), lowest, highest)

    @classmethod
    def joined(cls, parts: list["Spans"]) -> "Spans":
        rows = np.concatenate([part.rows for part in parts])
        order = np.argsort(rows[:, 0], kind="stable")
        lowest, highest = (np.concatenate([getattr(part, name) for part in parts]) for name in ("lowest", "highest"))
        return cls(rows[order], lowest[order], highest[order])

    def merged(self, starts: NDArray[np.intp]) -> "Spans":
        rows = np.add.reduceat(self.rows, starts)
        rows[:, 0] = np.maximum.reduceat(self.rows[:, 0], starts)
        return Spans(rows, np.fmin.reduceat(self.lowest, starts), np.fmax.reduceat(self.highest, starts))

    def rollup(self) -> bytes:
        whole = self.merged(np.zeros(1, np.intp))
        return whole.rows.astype("<i8").tobytes() + np.hstack([whole.lowest, whole.highest]).astype("<f4").tobytes()

    def values(self, kind: SeriesKind, reduction: Reduction) -> dict[str, NDArray[np.float64]]:
        means = metrics_of(kind, self.rows)
        if reduction == "mean":
            return means
        extremes = self.lowest if reduction == "min" else self.highest
        return dict(zip(means, extremes.T.astype(np.float64), strict=True))
