import { Badge, Group, NativeSelect, Pagination, Table, Text, TextInput } from "@mantine/core";
import { useId, useState } from "react";
import type { Item } from "../../api/types";
import { counted, MISSING, number, size } from "../../lib/format";
import { messageAt } from "../../lib/problems";
import { Section } from "../Page";
import type { Arrangement } from "./arrangement";
import type { Arranging } from "./Groups";

const PAGE_ITEMS = 40;

export type Found = Item & { file: string };

export function Placements({ items, arrangement, problems, onChange }: Arranging & { items: Found[] }) {
  const [asked, setPage] = useState(1);
  const workloads = useId();
  const pages = Math.ceil(items.length / PAGE_ITEMS);
  const page = Math.min(asked, pages);
  const { groups, placements } = arrangement;
  const noun = arrangement.groups_are === "layers" ? "Layer" : "Variant";
  const severalFiles = items.some((item) => item.file !== items[0]?.file);
  const rows = placements.map((placement, index) => ({ placement, index, item: items[index] }));
  return (
    <Section
      title="Results"
      lead={`Results with the same ${noun.toLowerCase()} and workload count as repeated trials. Three of each give an interval.`}
    >
      <datalist id={workloads}>
        {[...new Set(placements.map((each) => each.workload))].map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      <Table.ScrollContainer minWidth={760} type="native">
        <Table layout="fixed" horizontalSpacing={6}>
          <Table.Thead>
            <Table.Tr>
              <Table.Th>Found</Table.Th>
              <Table.Th w={110} ta="right">
                Figures
              </Table.Th>
              <Table.Th w="29%">Workload</Table.Th>
              <Table.Th w="25%">{noun}</Table.Th>
            </Table.Tr>
          </Table.Thead>
          <Table.Tbody>
            {rows.slice((page - 1) * PAGE_ITEMS, page * PAGE_ITEMS).map(({ placement, index, item }) => {
              if (!item) return null;
              const where = `${severalFiles ? `${item.file}, line` : "Line"} ${item.first_line}`;
              const place = (changes: Partial<Arrangement["placements"][number]>) =>
                onChange({ ...arrangement, placements: placements.with(index, { ...placement, ...changes }) });
              const device = item.stretch?.devices.find((each) => each.name === placement.device)?.values;
              const iops = device ? device.tps : item.measured?.figures.iops;
              const bytes = device ? device["kB/s"] && 1024 * device["kB/s"] : item.measured?.figures.bw_bytes_per_s;
              return (
                <Table.Tr key={index} style={{ verticalAlign: "top" }}>
                  <Table.Td className="wraps">
                    {where}:{" "}
                    {item.stretch
                      ? item.measured
                        ? counted(item.stretch.tables, "device table")
                        : "iostat since boot"
                      : (item.job ?? "fio")}
                    <Text size="xs" c="dimmed" lineClamp={2}>
                      {[...new Set([...item.hosts, item.target, item.heading, item.stretch && item.label])]
                        .filter(Boolean)
                        .join(" · ")}
                    </Text>
                    <Group gap={4} mt={2}>
                      {item.measured?.checks.map((check) => (
                        <Badge key={check.code} color={check.invalidates ? "red" : "yellow"} title={check.evidence}>
                          {check.title}
                        </Badge>
                      ))}
                    </Group>
                    {item.measured && item.stretch && item.stretch.devices.length > 1 && (
                      <NativeSelect
                        size="xs"
                        mt={4}
                        aria-label={`Device of ${where}`}
                        data={[
                          { value: "", label: "The busiest device" },
                          ...item.stretch.devices.map((each) => each.name),
                        ]}
                        value={placement.device ?? ""}
                        onChange={({ target }) => place({ device: target.value || null })}
                      />
                    )}
                  </Table.Td>
                  <Table.Td className="figure">
                    {iops === undefined ? MISSING : `${number(iops)} IOPS`}
                    <Text size="xs" c="dimmed">
                      {bytes ? `${size(bytes)}/s` : ""}
                    </Text>
                  </Table.Td>
                  <Table.Td>
                    <TextInput
                      size="xs"
                      aria-label={`Workload of ${where}`}
                      list={workloads}
                      disabled={!item.measured}
                      value={placement.workload}
                      error={messageAt(problems, "placements", index)}
                      onChange={({ target }) => place({ workload: target.value })}
                    />
                  </Table.Td>
                  <Table.Td>
                    <NativeSelect
                      size="xs"
                      aria-label={`${noun} of ${where}`}
                      disabled={!item.measured}
                      data={[
                        { value: "", label: "Leave out" },
                        ...groups.map((label, at) => ({ value: String(at), label })),
                      ]}
                      value={placement.group ?? ""}
                      onChange={({ target }) => place({ group: target.value ? Number(target.value) : null })}
                    />
                  </Table.Td>
                </Table.Tr>
              );
            })}
          </Table.Tbody>
        </Table>
      </Table.ScrollContainer>
      <Pagination
        size="sm"
        mt="xs"
        hideWithOnePage
        withControls={false}
        total={pages}
        value={page}
        onChange={setPage}
      />
    </Section>
  );
}
