import { Text } from "@mantine/core";
import type { Row } from "../../api/types";
import { MISSING, number, sign } from "../../lib/format";

/** Links that older releases made have only the whole host's figure. */
export const cpuOf = (row: Row) => row.cost?.cpu_us ?? row.cpu_us_per_io;
export const isWholeHost = (row: Row) => cpuOf(row) !== null && (row.cost?.is_whole_host ?? true);

const signed = (value: number) => `${sign(value)}${number(Math.abs(value))}`;

type Props = { value: number; interval?: number[] | null; format: (value: number) => string };

function WithInterval({ value, interval, format }: Props) {
  return (
    <>
      {format(value)}
      {interval && (
        <Text size="xs" c="dimmed" title="95% interval">
          {interval.map(format).join(" to ")}
        </Text>
      )}
    </>
  );
}

export function Cpu({ row }: { row: Row }) {
  const value = cpuOf(row);
  return value === null ? MISSING : <WithInterval value={value} interval={row.cost?.cpu_interval_us} format={number} />;
}

export function AddedCpu({ row: { cost } }: { row: Row }) {
  if (typeof cost?.added_cpu_us !== "number") return null;
  return <WithInterval value={cost.added_cpu_us} interval={cost.added_cpu_interval_us} format={signed} />;
}
