import { Button, Group, Table, Text } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import type { Comparison } from "../../api/types";
import { MISSING } from "../../lib/format";
import { Section } from "../Page";
import { PathText } from "../PathText";
import { Swatch } from "../result/ChartParts";
import { entryOf } from "./runs";

const IN_VIEW = 8;

export function Differences({ comparison }: { comparison: Comparison }) {
  const [all, { open }] = useDisclosure();
  const { runs, base, differences } = comparison;
  const baseIndex = runs.findIndex((run) => run.id === base);
  return (
    <Section title="What differs in the set-up">
      {differences.length === 0 ? (
        <Text size="sm">
          {runs.some((run) => run.imported)
            ? "Nothing, as far as the imported text shows."
            : runs[0]?.diagnosis
              ? "Nothing: the layers, their settings and the host are the same."
              : "Nothing: layers, workloads, hosts, disks and tunables are the same."}
        </Text>
      ) : (
        <Table.ScrollContainer minWidth={160 + 110 * runs.length} type="native" tabIndex={0}>
          <Table verticalSpacing={5} layout="fixed">
            <Table.Thead>
              <Table.Tr>
                <Table.Th>Setting</Table.Th>
                {runs.map(({ id }) => (
                  <Table.Th key={id}>
                    <RunLabel comparison={comparison} id={id} />
                  </Table.Th>
                ))}
              </Table.Tr>
            </Table.Thead>
            <Table.Tbody>
              {differences.slice(0, all ? undefined : IN_VIEW).map(({ section, name, values }) => (
                <Table.Tr key={`${section} ${name}`} className="wraps">
                  <Table.Th scope="row" fw={400}>
                    <PathText>{section}</PathText>
                    {name && (
                      <>
                        : <b>{name}</b>
                      </>
                    )}
                  </Table.Th>
                  {runs.map(({ id }, index) => (
                    <Table.Td key={id} fw={values[index] === values[baseIndex] ? 400 : 600}>
                      <PathText>{values[index] ?? MISSING}</PathText>
                    </Table.Td>
                  ))}
                </Table.Tr>
              ))}
            </Table.Tbody>
          </Table>
        </Table.ScrollContainer>
      )}
      {!all && differences.length > IN_VIEW && (
        <Button variant="subtle" size="xs" mr="auto" onClick={open}>
          Show {differences.length - IN_VIEW} more
        </Button>
      )}
    </Section>
  );
}

export function RunLabel({ comparison, id }: { comparison: Comparison; id: number }) {
  const { index, title } = entryOf(comparison, id);
  return (
    <Group gap={6} wrap="nowrap" style={{ whiteSpace: "nowrap" }}>
      <Swatch index={index} />
      {title}
    </Group>
  );
}
