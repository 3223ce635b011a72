import { Checkbox, Input, Table } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { topologiesQuery } from "../../api/queries";
import { Choices } from "../../components/SchemaForm";

const LEVELS = ["raid10", "raid5", "raid6", "raid1", "raid0"];
const ADDITIONS = { Plain: "", Encrypted: "+crypt", Thin: "+thin", "Encrypted, thin": "+crypt+thin" };

type Props = { value: string; error?: string; onChange: (value: string) => void };

/** The template takes the layouts' names, with commas between. */
export function LayoutChoice({ value, error, onChange }: Props) {
  const chosen = value.split(", ").filter(Boolean);
  const onDisks = (useQuery(topologiesQuery).data ?? []).filter(
    ({ topology }) => topology.layers.some(({ kind }) => kind === "disk") && !/[,;]/.test(topology.name),
  );
  const saved = [...new Set(onDisks.map(({ topology }) => topology.name))];
  const toggle = (name: string) =>
    onChange((chosen.includes(name) ? chosen.filter((each) => each !== name) : [...chosen, name]).join(", "));
  return (
    <>
      <Input.Wrapper label="Layouts to rank" labelElement="div" error={error}>
        <Table w="auto" verticalSpacing={4} withRowBorders={false}>
          <Table.Thead>
            <Table.Tr>
              <Table.Td />
              {Object.keys(ADDITIONS).map((title) => (
                <Table.Th key={title} fw={400}>
                  {title}
                </Table.Th>
              ))}
            </Table.Tr>
          </Table.Thead>
          <Table.Tbody>
            {LEVELS.map((level) => (
              <Table.Tr key={level}>
                <Table.Th scope="row" fw={400} pl={0}>
                  {level}
                </Table.Th>
                {Object.entries(ADDITIONS).map(([title, addition]) => (
                  <Table.Td key={title}>
                    <Checkbox
                      aria-label={`${title} ${level}`}
                      checked={chosen.includes(level + addition)}
                      onChange={() => toggle(level + addition)}
                    />
                  </Table.Td>
                ))}
              </Table.Tr>
            ))}
          </Table.Tbody>
        </Table>
      </Input.Wrapper>
      {saved.length > 0 && (
        <Choices
          label="Saved topologies to rank with them"
          choices={saved.map((name) => ({ value: name, label: name }))}
          value={chosen.filter((name) => saved.includes(name))}
          onChange={(names) => onChange([...chosen.filter((name) => !saved.includes(name)), ...names].join(", "))}
        />
      )}
    </>
  );
}
