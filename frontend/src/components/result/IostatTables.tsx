import { Button, SimpleGrid, Stack, Table, Text } from "@mantine/core";
import { useState } from "react";
import type { Item } from "../../api/types";
import { clockSpan } from "../../lib/clock";
import { counted, latency, MISSING, number, size } from "../../lib/format";
import { Section } from "../Page";
import { ColumnChart } from "./ColumnChart";

const SHOWN_AT_FIRST = 20;
const MOST_DEVICES = 200;

const kibibytes = (value: number) => size(1024 * value);
const COLUMNS: [title: string, column: string, format: (value: number) => string][] = [
  ["Reads/s", "r/s", number],
  ["Writes/s", "w/s", number],
  ["IOPS", "tps", number],
  ["Throughput", "kB/s", (value) => `${kibibytes(value)}/s`],
  ["Request size", "areq-sz", kibibytes],
  ["Merges/s", "rqm/s", number],
  ["Merged", "%rqm", (value) => `${number(value)}%`],
  ["Await", "await", (value) => latency(1000 * value)],
  ["Queue", "aqu-sz", number],
  ["Busy", "%util", (value) => `${number(value)}%`],
];

export function IostatTables({ items }: { items: Item[] }) {
  const [shown, setShown] = useState(SHOWN_AT_FIRST);
  return (
    <Stack>
      {items.slice(0, shown).map((item, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: two files can have a table on the same line
        <Stretch key={index} item={item} />
      ))}
      {items.length > shown && (
        <Button variant="default" mr="auto" onClick={() => setShown(shown + 5 * SHOWN_AT_FIRST)}>
          Show more of the {items.length - shown} others
        </Button>
      )}
    </Stack>
  );
}

function Stretch({ item: { stretch, heading, label, hosts, first_line } }: { item: Item }) {
  if (!stretch) return null;
  const { devices, tables, has_since_boot, clock } = stretch;
  const period = clock && clockSpan(clock, 0, clock.seconds, true);
  const scope = tables
    ? `${tables > 1 ? "means of " : ""}${counted(tables, "table")}${has_since_boot ? ", leaving out the one since boot" : ""}`
    : "since boot, so no measurement of a workload";
  const columns = COLUMNS.filter(([, column]) => devices.some((device) => column in device.values));
  const traces = devices
    .filter((device) => Object.keys(device.over_time).length > 0)
    .map((device, index) => ({ title: device.name, index, xs: stretch.moments, metrics: device.over_time }));
  return (
    <Section
      title={`${heading ?? "Devices"}, line ${first_line}`}
      lead={[label !== heading && label, hosts[0] && `on ${hosts[0]}`, period, scope].filter(Boolean).join(" · ")}
    >
      <Table.ScrollContainer minWidth={820} type="native" tabIndex={0}>
        <Table verticalSpacing={4}>
          <Table.Thead>
            <Table.Tr>
              <Table.Th>Device</Table.Th>
              {columns.map(([title]) => (
                <Table.Th key={title} className="figure" ta="right">
                  {title}
                </Table.Th>
              ))}
            </Table.Tr>
          </Table.Thead>
          <Table.Tbody>
            {devices.slice(0, MOST_DEVICES).map(({ name, values }) => (
              <Table.Tr key={name}>
                <Table.Th scope="row" fw={550} className="wraps">
                  {name}
                </Table.Th>
                {columns.map(([, column, format]) => (
                  <Table.Td key={column} className="figure">
                    {values[column] === undefined ? MISSING : format(values[column])}
                  </Table.Td>
                ))}
              </Table.Tr>
            ))}
          </Table.Tbody>
        </Table>
      </Table.ScrollContainer>
      {devices.length > MOST_DEVICES && (
        <Text size="xs" c="dimmed">
          The original text has {devices.length - MOST_DEVICES} more devices.
        </Text>
      )}
      {traces.length > 0 && (
        <SimpleGrid cols={{ base: 1, sm: 2, lg: 3 }} mt="md">
          {["tps", "kB/s", "await", "aqu-sz", "areq-sz", "rqm/s"].map((column) => (
            <ColumnChart
              key={column}
              column={column}
              traces={traces}
              xTitle={stretch.timed ? "Seconds" : "Table"}
              clock={clock}
            />
          ))}
        </SimpleGrid>
      )}
    </Section>
  );
}
