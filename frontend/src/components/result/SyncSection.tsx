import { NativeSelect, SimpleGrid, Stack, Table, Text, Title } from "@mantine/core";
import type { CSSProperties } from "react";
import { CartesianGrid, Line, LineChart, ReferenceLine, Tooltip, XAxis, YAxis } from "recharts";
import type { About, Sync } from "../../api/types";
import { duration, MISSING, number, size, stopwatch } from "../../lib/format";
import { Facts, Section } from "../Page";
import { AXIS, GRID, lineStyle, Tip } from "./ChartParts";
import { useView } from "./view";

const rate = (bytes: number | null) => (bytes === null ? null : `${size(bytes)}/s`);
const share = (fraction: number) => `${(Math.floor(fraction * 1000) / 10).toFixed(1)}%`;

export function SyncSection({ about, syncs }: { about: About; syncs: Sync[] }) {
  const [view, show] = useView();
  const sync = syncs.find((each) => each.step === view.sync) ?? syncs.at(-1);
  if (!sync) return null;
  const projectTo = about.sync?.project_to_bytes;
  const choices = syncs.map(({ step, variant, round }) => ({
    value: String(step),
    label: [about.variant_labels[variant], `round ${round}`].filter(Boolean).join(", "),
  }));
  return (
    <Section
      title={`Sync of ${sync.title}`}
      actions={
        syncs.length > 1 && (
          <NativeSelect
            size="xs"
            aria-label="Which sync"
            data={choices}
            value={sync.step}
            onChange={({ target }) => show({ sync: Number(target.value) })}
          />
        )
      }
    >
      <Stack>
        <SimpleGrid type="container" cols={{ base: 1, "640px": 2 }} spacing="xl">
          <Facts
            facts={{
              Synced: `${share(sync.fraction)} of ${size(sync.volume_bytes)}`,
              Rate:
                rate(sync.bytes_per_s) ??
                (!about.run.ended_at ? "not known until it has run alone for a while" : "not known"),
              "Time left": sync.seconds_left ? `${duration(sync.seconds_left)}, at that rate` : null,
              "Whole sync": sync.whole_seconds && duration(sync.whole_seconds),
              [`Projected to ${size(projectTo ?? 0)}`]: sync.projected_seconds && duration(sync.projected_seconds),
              "Its members can stream": rate(sync.members_bytes_per_s),
              "All pairs at once": rate(sync.parallel_bytes_per_s),
              "Busy at a time": sync.busy_members && `${sync.busy_members} of ${sync.members.length} disks`,
            }}
          />
          <ProgressChart sync={sync} />
        </SimpleGrid>
        {sync.phases.length > 0 && <Phases sync={sync} />}
        {sync.members.length > 0 && <Members members={sync.members} />}
      </Stack>
    </Section>
  );
}

function ProgressChart({ sync: { curve, phases } }: { sync: Sync }) {
  const start = curve[0]?.[0] ?? 0;
  const data = curve.map(([at, fraction]) => ({ ms: at - start, fraction }));
  return (
    <LineChart
      responsive
      data={data}
      style={{ height: 190 }}
      margin={{ top: 8, right: 24 }}
      aria-label="Share synced over time"
    >
      <CartesianGrid {...GRID} />
      <XAxis {...AXIS} type="number" dataKey="ms" domain={[0, "dataMax"]} tickFormatter={stopwatch} />
      <YAxis {...AXIS} domain={[0, "auto"]} width={48} tickFormatter={(fraction) => `${number(100 * fraction)}%`} />
      {phases.slice(1).map((phase) => (
        <ReferenceLine
          key={phase.from_ms}
          x={phase.from_ms - start}
          stroke="var(--mantine-color-dimmed)"
          strokeDasharray="3 3"
        />
      ))}
      <Tooltip
        isAnimationActive={false}
        content={({ payload: [point] }) =>
          point && <Tip title={stopwatch(point.payload.ms)}>{share(point.payload.fraction)} synced</Tip>
        }
      />
      <Line {...lineStyle(0)} dataKey="fraction" dot={false} />
    </LineChart>
  );
}

function Phases({ sync }: { sync: Sync }) {
  const start = sync.curve[0]?.[0] ?? 0;
  const of = (value: number | null, whole: number | null) =>
    value && whole ? `${number((100 * value) / whole)}%` : MISSING;
  return (
    <Table.ScrollContainer minWidth={600} type="native">
      <Table>
        <Table.Thead>
          <Table.Tr>
            <Table.Th>Foreground</Table.Th>
            {["Time", "Rate", "Cap in force", "Of the cap", "Of its members"].map((title) => (
              <Table.Th key={title} ta="right">
                {title}
              </Table.Th>
            ))}
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {sync.phases.map((phase) => (
            <Table.Tr key={phase.from_ms}>
              <Table.Td className="wraps">{phase.workload ?? "none"}</Table.Td>
              <Table.Td className="figure">
                {stopwatch(phase.from_ms - start)} to {stopwatch(phase.to_ms - start)}
              </Table.Td>
              <Table.Td className="figure">{rate(phase.bytes_per_s) ?? "too short to tell"}</Table.Td>
              <Table.Td className="figure">
                {rate(phase.max_bytes_per_s)}
                {phase.default_cap && " (the kernel's default)"}
              </Table.Td>
              <Table.Td className="figure">{of(phase.bytes_per_s, phase.max_bytes_per_s)}</Table.Td>
              <Table.Td className="figure">{of(phase.bytes_per_s, sync.members_bytes_per_s)}</Table.Td>
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </Table.ScrollContainer>
  );
}

function Members({ members }: { members: Sync["members"] }) {
  const most = Math.max(1, ...members.flatMap((each) => each.over_time));
  return (
    <div>
      <Title order={3}>Which disks are busy</Title>
      <Text size="xs" c="dimmed" mb={6}>
        From left to right, the time in which the sync ran alone. Full colour is {rate(most)}; the figures are means.
      </Text>
      <div className="strips">
        {members.map(({ title, over_time, read_bytes_per_s: read, write_bytes_per_s: written }) => {
          const doing = [read > most / 100 && `reads ${rate(read)}`, written > most / 100 && `writes ${rate(written)}`];
          return (
            <div key={title}>
              <span className="wraps">{title}</span>
              <span className="strip">
                {over_time.map((value, index) => (
                  // biome-ignore lint/suspicious/noArrayIndexKey: a span of time has no other name
                  <span key={index} title={rate(value) ?? ""} style={{ "--share": value / most } as CSSProperties} />
                ))}
              </span>
              <span>{doing.filter(Boolean).join(", ") || "idle"}</span>
            </div>
          );
        })}
      </div>
    </div>
  );
}
