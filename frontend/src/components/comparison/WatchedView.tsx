import { Center, Stack, Table } from "@mantine/core";
import type { Comparison } from "../../api/types";
import { TITLES } from "../diagnosis/shares";
import { Section } from "../Page";
import { Answers, Caveats } from "../result/Findings";
import { Differences, RunLabel } from "./Differences";

const COLUMNS = ["IOPS", "await", "own"];

/** Diagnoses side by side. */
export function WatchedView({ comparison }: { comparison: Comparison }) {
  const { runs, findings, watched } = comparison;
  const columns = runs.flatMap(({ id }) => COLUMNS.map((name) => ({ key: `${id} ${name}`, name })));
  return (
    <Stack>
      <Answers findings={findings} />
      <Caveats findings={findings} />
      <Differences comparison={comparison} />
      {watched.map(({ direction, lines }) => (
        <Section
          key={direction}
          title={TITLES[direction]}
          lead="“own” is the part of the await that is not spent beneath."
        >
          <Table.ScrollContainer minWidth={240 + 240 * runs.length} type="native" tabIndex={0}>
            <Table verticalSpacing={4}>
              <Table.Thead>
                <Table.Tr>
                  <Table.Th rowSpan={2}>Layer</Table.Th>
                  {runs.map(({ id }) => (
                    <Table.Th key={id} colSpan={COLUMNS.length}>
                      <Center>
                        <RunLabel comparison={comparison} id={id} />
                      </Center>
                    </Table.Th>
                  ))}
                </Table.Tr>
                <Table.Tr>
                  {columns.map(({ key, name }) => (
                    <Table.Th key={key} className="figure">
                      {name}
                    </Table.Th>
                  ))}
                </Table.Tr>
              </Table.Thead>
              <Table.Tbody>
                {lines.map(({ device, cells }) => (
                  <Table.Tr key={device}>
                    <Table.Th scope="row" fw={400} className="mono">
                      {device}
                    </Table.Th>
                    {columns.map(({ key }, column) => (
                      <Table.Td key={key} className="figure">
                        {cells.flat()[column]}
                      </Table.Td>
                    ))}
                  </Table.Tr>
                ))}
              </Table.Tbody>
            </Table>
          </Table.ScrollContainer>
        </Section>
      ))}
    </Stack>
  );
}
