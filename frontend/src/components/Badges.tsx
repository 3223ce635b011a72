import { Badge, Tooltip } from "@mantine/core";
import type { Host, RunState } from "../api/types";

const COLOURS: Record<RunState | Host["state"], string> = {
  queued: "gray",
  running: "indigo",
  cancelling: "yellow",
  succeeded: "teal",
  failed: "red",
  cancelled: "gray",
  interrupted: "yellow",
  online: "teal",
  busy: "indigo",
  offline: "gray",
  lost: "red",
  "needs clean-up": "red",
};

export function StateBadge({ state }: { state: keyof typeof COLOURS }) {
  return (
    <Badge color={COLOURS[state]} miw="max-content">
      {state}
    </Badge>
  );
}

export function EmulatedBadge() {
  return (
    <Tooltip label="Measured in an emulated machine: real software, but not real hardware's speed.">
      <Badge color="grape" miw="max-content">
        emulated
      </Badge>
    </Tooltip>
  );
}
