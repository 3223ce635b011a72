import { Stack, Text, Title } from "@mantine/core";
import { type ReactNode, useMemo } from "react";
import type { LayerKind } from "../../api/types";
import { shortDeviceName } from "../../lib/deviceNames";
import { latency, short } from "../../lib/format";
import { Facts } from "../Page";
import { type Line, StackDiagram } from "../StackDiagram";
import { separateStacks } from "./separateStacks";

type Rate = { iops: number | null; await_us: number | null };

export type Device = {
  id: string;
  device: string;
  title: string;
  family: LayerKind["family"];
  on: string[];
  settings: Record<string, string>;
  rates?: Partial<Record<"read" | "write", Rate>> | null;
};

function trafficLine({ rates }: Device): Line {
  const busy = Object.entries(rates ?? {}).flatMap(([direction, { iops, await_us }]) =>
    iops ? `${short(Math.max(1, Math.round(iops)))} ${direction[0]}/s${await_us ? `, ${latency(await_us)}` : ""}` : [],
  );
  if (busy.length > 0) return { text: busy.join(" · "), tone: "plain" };
  // The blank keeps its height steady.
  return { text: rates?.read?.iops === 0 ? "idle" : "\u00a0" };
}

function factsOf({ title, settings: { type: _, options, ...settings } }: Device) {
  return { kind: title, ...settings, options: options?.replaceAll(",", ", ") };
}

type Props = {
  devices: Device[];
  selected?: string;
  onSelect: (id: string) => void;
  actions?: (device: Device) => ReactNode;
};

/** Each device once, with the settings of the chosen one beside it. */
export function DeviceGraph({ devices, selected, onSelect, actions }: Props) {
  const stacks = useMemo(() => {
    const withTraffic = devices.some(({ rates }) => rates);
    return separateStacks(devices).map((stack) =>
      stack.map((device) => ({
        ...device,
        title: shortDeviceName(device.device),
        measurable: true,
        lines: [
          { text: [device.title, device.settings.size].filter(Boolean).join(" · ") },
          ...(withTraffic ? [trafficLine(device)] : []),
        ],
      })),
    );
  }, [devices]);
  const chosen = devices.find(({ id }) => id === selected);
  return (
    <div className="with-aside device-graph">
      <div className="stacks">
        {stacks.map((nodes) => (
          <div key={nodes[0]?.id} data-wide={isBranched(nodes)}>
            <StackDiagram nodes={nodes} nodeWidth={226} selected={selected} onSelect={onSelect} />
          </div>
        ))}
      </div>
      <Stack gap="xs" component="aside" aria-label="The chosen device">
        {chosen ? (
          <>
            <Title order={3} c="bright" className="wraps">
              {chosen.device}
            </Title>
            <Facts facts={factsOf(chosen)} />
            {actions?.(chosen)}
          </>
        ) : (
          <Text size="sm" c="dimmed">
            Choose a device or mount point to see its settings.
          </Text>
        )}
      </Stack>
    </div>
  );
}

function isBranched(nodes: { on: string[] }[]): boolean {
  const lower = nodes.flatMap(({ on }) => on);
  return nodes.some(({ on }) => on.length > 1) || new Set(lower).size < lower.length;
}
