import { Checkbox, CloseButton, Divider, Group, Menu, Stack, Text, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Fragment, useState } from "react";
import { topologiesQuery, workloadsQuery } from "../../api/queries";
import type { Fields, PlanPreview, RunDefinition } from "../../api/types";
import { draftTitle, type Kinds, kindOf } from "../../components/layerNodes";
import { Section } from "../../components/Page";
import { Choices, type Property } from "../../components/SchemaForm";
import { latency } from "../../lib/format";
import { messageAt, type Problem } from "../../lib/problems";
import { QUANTITIES, splitValues } from "../../lib/quantities";
import type { AxisDraft, RunDraft, SweepDraft, Update } from "./draft";
import { Picker } from "./Picker";

type Props = {
  draft: RunDraft;
  update: Update;
  problems: Problem[];
  kinds: Kinds;
  plan?: PlanPreview | null;
  understood?: RunDefinition | null;
};

/** Something whose settings can be varied: the workloads, a layer, or twins such as all the disks. */
type Subject = { title: string; layers: string[]; properties: Record<string, Property>; values: Fields };

const FIXED = ["kind", "id", "label", "on", "name", "pvs", "pv"];
const NO_SWEEP: SweepDraft = { axes: [], alternatives: [] };

function subjectsOf({ topology: { layers }, workloads }: RunDraft, kinds: Kinds, workloadSchema?: Fields): Subject[] {
  const propertiesOf = (schema?: Fields) => (schema?.properties ?? {}) as Record<string, Property>;
  const ofLayers = layers.toReversed().flatMap((layer) => {
    const twins = layers.filter((each) => each.kind === "disk" && layer.kind === "disk");
    if (twins.length > 1 && twins[0] !== layer) return [];
    return {
      title: twins.length > 1 ? "Every disk" : draftTitle(layer, layers, kinds),
      layers: (twins.length > 1 ? twins : [layer]).map((each) => each.id),
      properties: propertiesOf(kindOf(layer, kinds).settings_schema),
      values: layer,
    };
  });
  const [first] = workloads;
  const ofWorkloads = first && {
    title: "Every workload",
    layers: [],
    properties: propertiesOf(workloadSchema),
    values: first,
  };
  return ofWorkloads ? [ofWorkloads, ...ofLayers] : ofLayers;
}

export function SweepChoice({ draft, update, problems, kinds, plan, understood }: Props) {
  const subjects = subjectsOf(draft, kinds, useQuery(workloadsQuery).data?.settings_schema);
  const saved = useQuery(topologiesQuery).data ?? [];
  const sweep = draft.sweep ?? NO_SWEEP;
  const change = (changes: Partial<SweepDraft>) => {
    const next = { ...sweep, ...changes };
    update({ sweep: next.axes.length + next.alternatives.length > 0 ? next : null });
  };
  const keyOf = ({ layers, setting }: Omit<AxisDraft, "values">) => `${layers.join()} ${setting}`;
  const vary = ({ layers, properties, values }: Subject, setting: string) => {
    const property = properties[setting];
    const current = values[setting] ?? property?.default ?? null;
    const quantity = QUANTITIES[(property?.anyOf?.[0] ?? property)?.format ?? ""];
    const first = quantity && typeof current === "number" ? quantity.typed(current) : current;
    change({
      axes: [...sweep.axes, { layers, setting, values: typeof first === "boolean" ? [first, !first] : [first] }],
    });
  };
  const others = saved.filter(
    ({ topology }) => ![draft.topology, ...sweep.alternatives].some((each) => each.name === topology.name),
  );
  const limit = understood?.sweep?.p99_limit_us;
  return (
    <Section
      title="Sweep"
      lead={
        draft.sweep
          ? "Every combination is measured, and compared with the first values."
          : "Optional. Try several values of a setting, or other topologies on the same disks."
      }
      actions={
        <>
          <Picker label="Vary a setting">
            {subjects.map((subject) => {
              const { title, layers, properties } = subject;
              const free = Object.entries(properties).filter(
                ([setting]) => !FIXED.includes(setting) && !sweep.axes.map(keyOf).includes(keyOf({ layers, setting })),
              );
              return (
                <Fragment key={layers.join()}>
                  {free.length > 0 && <Menu.Label>{title}</Menu.Label>}
                  {free.map(([setting, property]) => (
                    <Menu.Item key={setting} onClick={() => vary(subject, setting)}>
                      {property.title}
                    </Menu.Item>
                  ))}
                </Fragment>
              );
            })}
          </Picker>
          <Picker label="Compare with">
            {others.length === 0 && <Menu.Item disabled>Save another topology first</Menu.Item>}
            {others.map(({ id, topology }) => (
              <Menu.Item key={id} onClick={() => change({ alternatives: [...sweep.alternatives, topology] })}>
                {topology.name}
              </Menu.Item>
            ))}
          </Picker>
        </>
      }
    >
      {draft.sweep && (
        <Stack gap="sm">
          {sweep.alternatives.map((topology, index) => (
            <Group key={topology.name} gap="xs" wrap="nowrap" align="flex-start">
              <Text size="sm" flex={1} className="wraps">
                <b>{topology.name}</b>:{" "}
                {[...new Set(topology.layers.map((each) => kindOf(each, kinds).title))].join(" → ")}
                <Text span inherit display="block" c="var(--mantine-color-error)">
                  {messageAt(problems, "sweep", "alternatives", index)}
                </Text>
              </Text>
              <CloseButton
                aria-label={`Leave out ${topology.name}`}
                onClick={() => change({ alternatives: sweep.alternatives.toSpliced(index, 1) })}
              />
            </Group>
          ))}
          {sweep.axes.map((axis, index) => {
            const subject = subjects.find(({ layers }) => layers[0] === axis.layers[0]);
            const property = subject?.properties[axis.setting] ?? { title: axis.setting };
            const read = plan?.dimensions.filter((each) => each.setting)[index];
            return (
              <Group key={keyOf(axis)} gap="xs" wrap="nowrap" align="flex-start">
                <div style={{ flex: 1 }}>
                  <Values
                    label={`${subject?.title ?? axis.layers.join(", ")}: ${property.title}`}
                    property={property}
                    values={axis.values}
                    read={read?.setting === axis.setting ? read.labels : undefined}
                    error={messageAt(problems, "sweep", "axes", index)}
                    onChange={(values) => change({ axes: sweep.axes.with(index, { ...axis, values }) })}
                  />
                </div>
                <CloseButton
                  mt={26}
                  aria-label={`Do not vary ${property.title}`}
                  onClick={() => change({ axes: sweep.axes.toSpliced(index, 1) })}
                />
              </Group>
            );
          })}
          {!draft.sync && (
            <>
              <Divider />
              <TextInput
                label="p99 latency limit"
                description={
                  limit ? `Read as ${latency(limit)}.` : "Optional, such as 2 ms. Finds the best IOPS under it."
                }
                maw={360}
                value={
                  typeof sweep.p99_limit_us === "number" ? `${sweep.p99_limit_us} µs` : String(sweep.p99_limit_us ?? "")
                }
                error={messageAt(problems, "sweep", "p99_limit_us")}
                onChange={({ target }) => change({ p99_limit_us: target.value || null })}
              />
              <Checkbox
                label="Confirm the leaders with fresh trials"
                checked={sweep.confirm !== false}
                onChange={({ target }) => change({ confirm: target.checked })}
              />
            </>
          )}
        </Stack>
      )}
    </Section>
  );
}

type ValuesProps = {
  label: string;
  property: Property;
  values: unknown[];
  read?: string[];
  error?: string;
  onChange: (values: string[]) => void;
};

function Values({ label, property, values, read, error, onChange }: ValuesProps) {
  const texts = values.map((each) => String(each ?? "default"));
  const [typed, setTyped] = useState("");
  const shape = property.anyOf?.[0] ?? property;
  const fixed = shape.type === "boolean" ? ["true", "false"] : shape.enum?.map(String);
  const description = read && !error ? `Read as ${read.join(" · ")}.` : undefined;
  if (fixed) {
    const choices = [...(property.anyOf ? ["default"] : []), ...fixed].map((value) => ({
      value,
      label: { true: "on", false: "off" }[value] ?? value,
    }));
    return <Choices {...{ label, description, error, choices, onChange }} value={texts} />;
  }
  return (
    <TextInput
      {...{ label, error }}
      description={description ?? "Separate the values with commas."}
      autoComplete="off"
      value={splitValues(typed).join() === texts.join() ? typed : texts.join(", ")}
      onChange={({ target }) => {
        setTyped(target.value);
        onChange(splitValues(target.value));
      }}
    />
  );
}
