import { Button, Group, NativeSelect, TextInput } from "@mantine/core";
import { useDebouncedCallback } from "@mantine/hooks";
import { IconSearch } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { filterChoicesQuery, layerKindsQuery } from "../../api/queries";

export const STATES = [
  "queued",
  "running",
  "succeeded",
  "failed",
  "cancelled",
  "interrupted",
  "imported",
  "diagnosis",
  "baseline",
  "archived",
] as const;
export const SORTS = { newest: "Newest first", oldest: "Oldest first", name: "By name" } as const;

const FACETS = {
  host: "Host",
  topology: "Topology",
  kind: "Layer",
  workload: "Workload",
  tag: "Tag",
  author: "Author",
};
const KEYS = ["text", ...Object.keys(FACETS), "state", "since", "until"] as (keyof Filter)[];

export type Filter = { [Key in keyof typeof FACETS | "text" | "state" | "since" | "until" | "sort"]?: string };

export const isFiltered = (filter: Filter): boolean => KEYS.some((key) => filter[key]);

/** While a year is typed, the field passes through the years 2, 20 and 202, which must stay in it and filter nothing. */
function DateField({ label, value, onChange }: { label: string; value: string; onChange: (day: string) => void }) {
  const [typed, setTyped] = useState(value);
  useEffect(() => setTyped(value), [value]);
  return (
    <TextInput
      size="xs"
      type="date"
      max="9999-12-31"
      aria-label={label}
      leftSection={label}
      leftSectionWidth={44}
      leftSectionProps={{ style: { fontSize: 12 } }}
      value={typed}
      onChange={({ target }) => {
        setTyped(target.value);
        if (!target.value.startsWith("0") && !target.validity.badInput) onChange(target.value);
      }}
    />
  );
}

export function Filters({ filter, onChange }: { filter: Filter; onChange: (changes: Filter) => void }) {
  const choices = useQuery(filterChoicesQuery).data ?? {};
  const kinds = useQuery(layerKindsQuery).data;
  const [text, setText] = useState(filter.text ?? "");
  const search = useDebouncedCallback((words: string) => onChange({ text: words || undefined }), 250);
  useEffect(() => setText((typed) => (search.isPending() ? typed : (filter.text ?? ""))), [filter.text, search]);
  const select = (key: keyof Filter, label: string, values: readonly string[] = []) => {
    const all = [...new Set([...values, filter[key] ?? ""])].filter(Boolean);
    const titled = (value: string) => (key === "kind" && kinds?.find((each) => each.kind === value)?.title) || value;
    return (
      all.length > 0 && (
        <NativeSelect
          key={key}
          size="xs"
          aria-label={label}
          data={[{ value: "", label: `${label}: any` }, ...all.map((value) => ({ value, label: titled(value) }))]}
          value={filter[key] ?? ""}
          onChange={({ target }) => onChange({ [key]: target.value || undefined })}
        />
      )
    );
  };
  const date = (key: "since" | "until", label: string) => (
    <DateField label={label} value={filter[key] ?? ""} onChange={(day) => onChange({ [key]: day || undefined })} />
  );
  return (
    <search>
      <Group gap="xs" mb="xs">
        <TextInput
          flex="1 1 10rem"
          type="search"
          aria-label="Search"
          placeholder="Search names, notes, tags, hosts, layers and workloads"
          maxLength={120}
          leftSection={<IconSearch size={16} />}
          value={text}
          onChange={({ target }) => {
            setText(target.value);
            search(target.value);
          }}
        />
        <NativeSelect
          aria-label="Order"
          data={Object.entries(SORTS).map(([value, label]) => ({ value, label }))}
          value={filter.sort ?? "newest"}
          onChange={({ target }) => onChange({ sort: target.value === "newest" ? undefined : target.value })}
        />
      </Group>
      <div className="filters">
        {Object.entries(FACETS).map(([key, label]) => select(key as keyof Filter, label, choices[key]))}
        {select("state", "State", STATES)}
        {date("since", "From")}
        {date("until", "To")}
        {isFiltered(filter) && (
          <Button
            size="xs"
            variant="subtle"
            onClick={() => onChange(Object.fromEntries(KEYS.map((key) => [key, undefined])))}
          >
            Clear
          </Button>
        )}
      </div>
    </search>
  );
}
