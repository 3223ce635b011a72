import { Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import type { ComponentProps } from "react";
import { hostStacksQuery } from "../../api/queries";
import type { HostChoice } from "../../api/types";
import { Loaded } from "../Page";
import { DeviceGraph } from "./DeviceGraph";

type Host = Pick<HostChoice, "id" | "state">;

function whyNotLive({ state }: Host): string {
  if (state === "offline" || state === "lost") return "These are the devices that its worker last reported.";
  if (state === "needs upgrading") return "Its I/O shows here once its worker is upgraded.";
  return state === "busy"
    ? "While a run has the host, its I/O is on the run's page."
    : "Asking its worker for the I/O.";
}

export function HostStacks({ host, ...graph }: { host: Host } & Omit<ComponentProps<typeof DeviceGraph>, "devices">) {
  return (
    <Loaded query={useQuery(hostStacksQuery(host.id))}>
      {({ devices, live }) => (
        <Stack gap="sm">
          <Text size="sm" c="dimmed">
            {live ? "Live: requests a second and their await, over the last two seconds." : whyNotLive(host)}
          </Text>
          <DeviceGraph devices={devices} {...graph} />
        </Stack>
      )}
    </Loaded>
  );
}
