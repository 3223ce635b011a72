"""A limit on a metric, which a run meets, misses or cannot decide."""

from typing import Annotated, Self

from pydantic import Field, ValidationInfo, WithJsonSchema, field_validator, model_validator

from iostrata_spec.model import Name, Spec
from iostrata_spec.units import parse_amount, parse_latency, parse_rate
from iostrata_spec.workloads.metrics import Metric
from iostrata_spec.workloads.workload import Workload

Limit = Annotated[float, Field(gt=0, lt=1e15), WithJsonSchema({"type": ["number", "string"]}, mode="validation")]


def parse_iops(value: object) -> object:
    units = {"": 1, "iops": 1, "k": 1000, "kiops": 1000}
    return parse_amount(value, units, "5000 or 20k") if isinstance(value, str) else value


class Objective(Spec):
    workload: Name | None = Field(None, description="Or a name under which several run together. If empty, all.")
    job: Name | None = Field(None, description="Each job of a job file is a workload of the same name.")
    metric: Metric
    at_most: Limit | None = Field(None, description="A number is in the metric's own unit. Text can be 5 ms.")
    at_least: Limit | None = None

    @field_validator("at_most", "at_least", mode="before")
    @classmethod
    def _with_its_unit(cls, value: object, info: ValidationInfo) -> object:
        metric = info.data.get("metric")
        if not isinstance(value, str) or metric is None:
            return value
        if metric.endswith("iops"):
            return parse_iops(value)
        return parse_latency(value) if metric.endswith("_us") else parse_rate(value)

    @model_validator(mode="after")
    def _has_one_limit(self) -> Self:
        if (self.at_most is None) == (self.at_least is None):
            raise ValueError("Give one limit: at_most or at_least.")
        return self

    @property
    def limit(self) -> float:
        return self.at_most or self.at_least or 0

    def applies_to(self, workload: Workload) -> bool:
        has = {"read": workload.reads, "write": workload.writes, "sync": workload.calls_fsync}
        is_named = self.workload in (None, workload.name, workload.together) and self.job in (None, workload.name)
        return is_named and has.get(self.metric.partition("_")[0], True)
