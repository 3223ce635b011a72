import { Table, Text } from "@mantine/core";
import type { Diagnosis } from "../../api/types";
import { PathText } from "../PathText";

export function WaitTable({ waits }: { waits: Diagnosis["waits"] }) {
  return (
    <Table.ScrollContainer minWidth={640} type="native" tabIndex={0}>
      <Table verticalSpacing={4} aria-label="Blocked threads">
        <Table.Thead>
          <Table.Tr>
            <Table.Th>Process</Table.Th>
            <Table.Th className="figure">Threads</Table.Th>
            <Table.Th>Waiting for</Table.Th>
            <Table.Th>In</Table.Th>
            <Table.Th>On</Table.Th>
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {waits.map(({ process, pid, service, threads, wait, waits_for, call, file }) => (
            <Table.Tr key={[pid, wait, call, file].join(" ")}>
              <Table.Th scope="row" fw={600}>
                {process}{" "}
                <Text span inherit fw={400} c="dimmed">
                  pid {pid}
                  {service && `, ${service}`}
                </Text>
              </Table.Th>
              <Table.Td className="figure">{threads.toFixed(2)}</Table.Td>
              <Table.Td>{waits_for}</Table.Td>
              <Table.Td className="mono whole-words">{call}</Table.Td>
              <Table.Td className="mono whole-words">
                <PathText>{file}</PathText>
              </Table.Td>
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </Table.ScrollContainer>
  );
}
