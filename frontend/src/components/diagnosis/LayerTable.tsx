import { Stack, Table, Text } from "@mantine/core";
import type { Diagnosis } from "../../api/types";

export function LayerTable({ diagnosis: { table, layers, findings } }: { diagnosis: Diagnosis }) {
  const named = new Set(findings.filter(({ group }) => group === "cause").map(({ device }) => device));
  return (
    <Stack gap="xs">
      <Table.ScrollContainer minWidth={320 + 70 * table.headings.length} type="native" tabIndex={0}>
        <Table verticalSpacing={4} aria-label="Each layer's figures">
          <Table.Thead>
            <Table.Tr>
              <Table.Th>Layer</Table.Th>
              <Table.Th>Kind</Table.Th>
              {table.headings.map((heading, column) => (
                // biome-ignore lint/suspicious/noArrayIndexKey: reads and writes have like headings
                <Table.Th key={column} className="figure">
                  {heading}
                </Table.Th>
              ))}
            </Table.Tr>
          </Table.Thead>
          <Table.Tbody>
            {table.rows.map(({ layer: id, branch, cells }, row) => {
              const layer = layers.find((candidate) => candidate.id === id);
              return (
                // biome-ignore lint/suspicious/noArrayIndexKey: a device can be under several others
                <Table.Tr key={row}>
                  <Table.Th scope="row" className="mono tree" fw={named.has(layer?.device ?? "") ? 700 : 400}>
                    <Text span inherit c="dimmed" aria-hidden="true">
                      {branch}
                    </Text>
                    {layer?.device}
                  </Table.Th>
                  <Table.Td c="dimmed">{cells.length > 0 ? layer?.title : "(as above)"}</Table.Td>
                  {table.headings.map((_, column) => (
                    // biome-ignore lint/suspicious/noArrayIndexKey: the columns never move
                    <Table.Td key={column} className="figure">
                      {cells[column]}
                    </Table.Td>
                  ))}
                </Table.Tr>
              );
            })}
          </Table.Tbody>
        </Table>
      </Table.ScrollContainer>
      {table.unknowns.length > 0 && (
        <Text component="div" size="sm" c="dimmed" className="wraps">
          Why some layers' own time is unknown (“?”) or only a lower bound (“≥”):
          <ul className="plain-list">
            {table.unknowns.map((unknown) => (
              <li key={unknown}>{unknown}</li>
            ))}
          </ul>
        </Text>
      )}
    </Stack>
  );
}
