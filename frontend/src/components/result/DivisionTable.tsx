import { Box, Progress, Table, Text } from "@mantine/core";
import type { Row } from "../../api/types";
import { latency, MISSING, sign } from "../../lib/format";

const time = (us: number | null) => (us === null ? MISSING : latency(us));
const added = (us: number | null) => (us === null ? "" : `${sign(us)}${latency(Math.abs(us))}`);
const capitalised = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

/** Where the time and the CPU of a request over a network go. */
export function DivisionTable({ row }: { row: Row }) {
  const division = row.cost?.division;
  if (!division) return null;
  const { parts, request_us, slowest_behind, notes } = division;
  const columns = (
    [
      { key: "us", title: "Time", format: time, minor: false },
      { key: "added_us", title: "Adds", format: added, minor: true },
      { key: "cpu_us", title: "CPU", format: time, minor: false },
      { key: "added_cpu_us", title: "Adds CPU", format: added, minor: true },
    ] as const
  ).filter(({ key }) => parts.some((part) => part[key] !== null));
  return (
    <Box mt="md" maw={820}>
      <Table className="results" horizontalSpacing={7}>
        <Table.Thead>
          <Table.Tr>
            <Table.Th className="wraps">A request to {row.title}</Table.Th>
            <Table.Th className="not-on-phones">Share of {latency(request_us)}</Table.Th>
            {columns.map(({ key, title, minor }) => (
              <Table.Th key={key} ta="right" className={minor ? "not-on-phones" : undefined}>
                {title}
              </Table.Th>
            ))}
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {parts.map((part) => (
            <Table.Tr key={part.part}>
              <Table.Th scope="row" fw={400} className="wraps">
                {capitalised(part.title)}
                {part.part === "device" && slowest_behind && (
                  <Text size="xs" c="dimmed">
                    mostly {slowest_behind}
                  </Text>
                )}
              </Table.Th>
              <Table.Td className="not-on-phones" w="28%">
                {part.us !== null && (
                  <Progress aria-label={`Share of ${part.title}`} value={(100 * part.us) / request_us} />
                )}
              </Table.Td>
              {columns.map(({ key, format, minor }) => (
                <Table.Td key={key} className={minor ? "figure not-on-phones" : "figure"}>
                  {format(part[key])}
                </Table.Td>
              ))}
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
      {notes.length > 0 && (
        <Text size="xs" c="dimmed" mt="xs">
          {notes.join(" ")}
        </Text>
      )}
    </Box>
  );
}
