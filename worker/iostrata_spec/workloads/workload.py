"""One fio job, as typed options."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, ValidationError, model_validator
from pydantic_core import InitErrorDetails, PydanticCustomError

from iostrata_spec.model import ADVANCED, Name, Spec, shown_when
from iostrata_spec.units import GIB, KIB, MIB, Bytes, VolumeSize, format_size, size_between

MOST_BUFFER_BYTES = 4 * GIB
_WEEK_S = 7 * 24 * 3600


def _cpu_list(text: str) -> str:
    text = re.sub(r"[ \t]", "", text).replace("–", "-")
    if not re.fullmatch(r"[0-9]{1,4}(-[0-9]{1,4})?(,[0-9]{1,4}(-[0-9]{1,4})?)*", text):
        raise ValueError("Give CPU numbers and ranges, such as 0-3,8.")
    return text


# Of the files that trials make in a directory.
DATA_FILE_PREFIX = "data."


class Workload(Spec):
    name: Name = Field(title="Name")
    pattern: Literal["random", "sequential"] = Field("random", title="Pattern")
    read_percent: int = Field(100, ge=0, le=100, title="Read share (%)", description="100 only reads; 0 only writes.")
    block_size_bytes: Annotated[Bytes, size_between(512, 64 * MIB, multiple=512)] = Field(4 * KIB, title="Block size")
    depth: int = Field(32, ge=1, le=4096, title="Depth", description="Requests in flight, per job.")
    jobs: int = Field(1, ge=1, le=256, title="Jobs")
    engine: Literal["libaio", "io_uring", "psync", "sync"] = Field(
        "libaio", title="Engine", description="psync and sync keep one request in flight."
    )
    direct: bool = Field(True, title="Direct I/O", description="When off, I/O goes through the page cache.")
    sync: Literal["none", "fsync", "fdatasync", "o_sync", "o_dsync"] = Field("none", title="Sync writes")
    sync_every: int = Field(
        1,
        ge=1,
        le=1_000_000,
        title="Sync every (writes)",
        json_schema_extra=shown_when(sync=["fsync", "fdatasync"]),
    )
    region_bytes: VolumeSize = Field(
        GIB, title="Region size", description="The total over all jobs, and the same at every layer."
    )
    files: Literal["shared", "per_job"] = Field(
        "shared", title="Files", description="One for all jobs, or one each. On a raw device, that means ranges."
    )
    stop: Literal["time", "bytes"] = Field("time", title="Stop on")
    runtime_s: int = Field(30, ge=1, le=_WEEK_S, title="Runtime (s)", json_schema_extra=shown_when(stop=["time"]))
    ramp_s: int = Field(
        2,
        ge=0,
        le=3600,
        title="Ramp (s)",
        description="Run first, and not counted.",
        json_schema_extra=shown_when(stop=["time"]),
    )
    io_bytes: VolumeSize | None = Field(
        None,
        title="Bytes to move",
        description="The total over all jobs. Empty covers the region once.",
        json_schema_extra=shown_when(stop=["bytes"]),
    )
    time_limit_s: int = Field(600, ge=1, le=_WEEK_S, title="At most (s)", json_schema_extra=shown_when(stop=["bytes"]))

    cpus: Annotated[str, StringConstraints(max_length=200), AfterValidator(_cpu_list)] | None = Field(
        None, title="Pin to CPUs", description="Such as 0-3,8. Jobs take them in turn.", json_schema_extra=ADVANCED
    )

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        buffers = self.block_size_bytes * self.depth * self.jobs
        if buffers > MOST_BUFFER_BYTES:
            self._reject(
                "depth",
                f"Block size × depth × jobs needs {format_size(buffers)} of buffers; "
                f"the limit is {format_size(MOST_BUFFER_BYTES)}.",
            )
        for field in ("region_bytes", "io_bytes"):
            if (size := getattr(self, field)) and size < self.block_size_bytes * self.jobs:
                self._reject(field, f"{format_size(size)} is less than one block for each of {self.jobs} jobs.")
        return self

    def _reject(self, field: str, message: str) -> None:
        error = InitErrorDetails(type=PydanticCustomError("conflict", message), loc=(field,), input=None)
        raise ValidationError.from_exception_data("Workload", [error])

    @property
    def writes(self) -> bool:
        return self.read_percent < 100

    @property
    def calls_fsync(self) -> bool:
        return self.writes and self.sync in ("fsync", "fdatasync")

    @property
    def in_flight(self) -> int:
        """The requests that all its jobs together can keep in flight."""
        waits = self.engine in ("psync", "sync") or (self.engine == "libaio" and not self.direct)
        return self.jobs * (1 if waits else self.depth)

    @property
    def file_count(self) -> int:
        return self.jobs if self.files == "per_job" else 1

    @property
    def total_io_bytes(self) -> int:
        return self.io_bytes or self.region_bytes

    @property
    def counted_ramp_s(self) -> int:
        return self.ramp_s if self.stop == "time" else 0

    @property
    def longest_s(self) -> int:
        return self.runtime_s + self.ramp_s if self.stop == "time" else self.time_limit_s

    @property
    def primary_metric(self) -> Literal["iops", "bw_bytes_per_s"]:
        return "iops" if self.pattern == "random" or self.block_size_bytes < 64 * KIB else "bw_bytes_per_s"
