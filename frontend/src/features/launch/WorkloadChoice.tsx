import { Button, Divider, Group, Menu, Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Fragment, useState } from "react";
import { workloadsQuery } from "../../api/queries";
import type { Fields, Workload } from "../../api/types";
import { describeWorkload } from "../../components/describe";
import { Section } from "../../components/Page";
import { SchemaForm } from "../../components/SchemaForm";
import { messageAt, type Problem, under } from "../../lib/problems";
import type { RunDraft, Update } from "./draft";
import { entriesOf } from "./libraryEntries";
import { PasteJobs } from "./PasteJobs";
import { Picker } from "./Picker";

type Props = {
  draft: RunDraft;
  update: Update;
  problems: Problem[];
  understood?: Workload[];
  /** Set in each preset that is added. */
  scale: Fields | null;
};

export function WorkloadChoice({ draft: { workloads, sync }, update, problems, understood, scale }: Props) {
  const library = useQuery(workloadsQuery).data;
  const [editing, setEditing] = useState<number>();
  const entries = library ? entriesOf(library) : [];
  const add = (added: Workload[], changes?: Fields | null) => {
    const all = [...workloads];
    for (const workload of added) {
      const taken = all.some(({ name }) => name === workload.name);
      // A whole set stays apart from one that is already there. A single part joins it.
      const staysApart =
        (added.length > 1 || taken) &&
        workload.together &&
        workloads.some(({ together }) => together === workload.together);
      all.push({
        ...workload,
        ...changes,
        name: taken ? `${workload.name} (${all.length + 1})` : workload.name,
        together: staysApart ? `${workload.together} (${workloads.length + 1})` : workload.together,
      });
    }
    update({ workloads: all });
  };
  const menu = (
    <Picker label="Add a workload">
      {entries.map((entry, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: an earlier release could save two with one name
        <Fragment key={index}>
          {entry.group !== entries[index - 1]?.group && <Menu.Label>{entry.group}</Menu.Label>}
          <Menu.Item
            onClick={() => add(entry.workloads, entry.isPreset ? scale : null)}
            rightSection={
              entry.note && (
                <Text span size="xs" c="dimmed">
                  {entry.note}
                </Text>
              )
            }
          >
            {entry.title}
          </Menu.Item>
        </Fragment>
      ))}
    </Picker>
  );
  return (
    <Section
      title="Workloads"
      lead={sync && "Optional. Each runs with the sync paused and then beside it, to show what they cost each other."}
      actions={
        <>
          <PasteJobs add={add} />
          {menu}
        </>
      }
    >
      {workloads.length === 0 && (
        <Text size="sm" c="var(--mantine-color-error)">
          {messageAt(problems, "workloads")}
        </Text>
      )}
      <Stack gap="xs">
        {workloads.map((workload, index) => {
          const own = under(problems, "workloads", index);
          const read = understood?.length === workloads.length ? understood[index] : undefined;
          const open = editing === index;
          return (
            // biome-ignore lint/suspicious/noArrayIndexKey: names change while they are typed
            <Stack key={index} gap="xs" role="group" aria-label={workload.name}>
              {index > 0 && <Divider />}
              <Group gap="xs" wrap="nowrap" align="flex-start">
                <div style={{ flex: 1 }} className="wraps">
                  <Text size="sm" fw={600} c="bright">
                    {workload.name}
                  </Text>
                  <Text size="xs" c={own.length && !open ? "var(--mantine-color-error)" : "dimmed"} mih={17}>
                    {(!open && messageAt(own)) || (read && describeWorkload(read))}
                  </Text>
                </div>
                <Button
                  size="xs"
                  variant="default"
                  aria-expanded={open}
                  onClick={() => setEditing(open ? undefined : index)}
                >
                  {open ? "Done" : "Edit"}
                </Button>
                <Button
                  size="xs"
                  variant="default"
                  onClick={() => {
                    setEditing(undefined);
                    update({ workloads: workloads.toSpliced(index, 1) });
                  }}
                >
                  Remove
                </Button>
              </Group>
              {open && library && (
                <SchemaForm
                  schema={library.settings_schema}
                  columns={3}
                  value={workload}
                  problems={own}
                  understood={read}
                  onChange={(key, value) => update({ workloads: workloads.with(index, { ...workload, [key]: value }) })}
                />
              )}
            </Stack>
          );
        })}
      </Stack>
    </Section>
  );
}
