import { ActionIcon, Button, CloseButton, Group, MultiSelect, Stack, Text } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { IconArrowUp } from "@tabler/icons-react";
import { keepPreviousData, useQueries, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, unwrap } from "../../api/client";
import { runQuery } from "../../api/queries";
import { Section } from "../../components/Page";
import { MOST_COMPARED, MOST_PARTS } from "../../lib/runLists";

type Props = { parts: number[][]; onChange: (parts: number[][]) => void };

export function PartList({ parts, onChange }: Props) {
  const runs = useQueries({ queries: parts.flatMap((ids) => (ids.length === 1 ? ids.map(runQuery) : [])) });
  const titleOf = (ids: number[]) => {
    if (ids.length > 1) return `Runs ${ids.join(", ")} compared`;
    const name = runs.find(({ data }) => data?.id === ids[0])?.data?.name;
    return `Run ${ids[0]}${name ? `: ${name}` : ""}`;
  };
  return (
    <Section title="Parts">
      <Stack gap={6}>
        {parts.map((ids, index) => (
          <Group key={ids.join()} gap={4} wrap="nowrap">
            <Text size="sm" mr="auto" className="wraps">
              {index + 1}. {titleOf(ids)}
            </Text>
            {index > 0 && (
              <ActionIcon
                variant="subtle"
                color="gray"
                aria-label={`Move part ${index + 1} up`}
                onClick={() => onChange(parts.toSpliced(index, 1).toSpliced(index - 1, 0, ids))}
              >
                <IconArrowUp size={16} />
              </ActionIcon>
            )}
            <CloseButton aria-label={`Remove part ${index + 1}`} onClick={() => onChange(parts.toSpliced(index, 1))} />
          </Group>
        ))}
        {parts.length < MOST_PARTS && <NewPart onAdd={(ids) => onChange([...parts, ids])} />}
      </Stack>
    </Section>
  );
}

function NewPart({ onAdd }: { onAdd: (ids: number[]) => void }) {
  const [chosen, choose] = useState<string[]>([]);
  const [typed, type] = useState("");
  const [text] = useDebouncedValue(typed.trim(), 200);
  const found = useQuery({
    queryKey: ["runs", { text, limit: 20 }],
    queryFn: () => unwrap(api.GET("/api/runs", { params: { query: { text, limit: 20 } } })),
    placeholderData: keepPreviousData,
  });
  const add = () => {
    onAdd(chosen.map(Number));
    choose([]);
  };
  return (
    <>
      <MultiSelect
        mt="xs"
        label="Add a run, or several to compare"
        placeholder="Name, tag or number"
        searchable
        filter={({ options }) => options}
        maxValues={MOST_COMPARED}
        nothingFoundMessage="No run matches"
        comboboxProps={{ position: "top" }}
        data={found.data?.runs.map(({ id, name }) => ({ value: String(id), label: `${id}: ${name}` })) ?? []}
        searchValue={typed}
        onSearchChange={type}
        value={chosen}
        onChange={choose}
      />
      <Button variant="default" size="xs" mr="auto" disabled={chosen.length === 0} onClick={add}>
        {chosen.length > 1 ? "Add their comparison" : "Add the run"}
      </Button>
    </>
  );
}
