import { Text } from "@mantine/core";
import type { Row } from "../../api/types";
import { MISSING, number, sign } from "../../lib/format";

/** Links that older releases made have only the whole host's figure. */
export const cpuOf = (row: Row) => row.cost?.cpu_us ?? row.cpu_us_per_io;
export const isWholeHost = (row: Row) => cpuOf(row) !== null && (row.cost?.is_whole_host ?? true);

const signed = (value: number) => `${sign(value)}${number(Math.abs(value))}`;

export function Cpu({ row }: { row: Row }) {
  const [value, interval] = [cpuOf(row), row.cost?.cpu_interval_us];
  return (
    <>
      {value === null ? MISSING : number(value)}
      {interval && (
        <Text size="xs" c="dimmed" title="95% interval">
          {interval.map(number).join(" to ")}
        </Text>
      )}
    </>
  );
}

/** What a variant adds is against the layer beneath it, which a sweep's table does not show. */
export function addedCpuNote({ cost, variant }: Row): string | null {
  if (variant !== null || typeof cost?.added_cpu_us !== "number" || !cost.added_cpu_interval_us) return null;
  return `CPU ${signed(cost.added_cpu_us)} µs (${cost.added_cpu_interval_us.map(signed).join(" to ")})`;
}
