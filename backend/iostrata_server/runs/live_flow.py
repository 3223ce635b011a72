"""Each device's rates over the last three seconds."""

import time

from sqlalchemy.orm import Session

from iostrata_server.analysis.flow import DeviceFlow, flow_of
from iostrata_server.runs.models import Run, StepRecord
from iostrata_server.runs.plans import plan_of
from iostrata_server.samples.reading import device_rows


def live_flow(session: Session, run: Run, records: dict[int, StepRecord]) -> list[DeviceFlow]:
    plan, now_ms = plan_of(run), round(time.time() * 1000)
    stack = plan.at(plan.steps[max(records, default=0)]).stack
    return list(flow_of(device_rows(session, run, now_ms - 3000, now_ms + 1000), stack).values())
