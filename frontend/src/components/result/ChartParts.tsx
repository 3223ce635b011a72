import { Group, Paper, Text, UnstyledButton } from "@mantine/core";
import type { ReactNode } from "react";
import type { YAxisProps } from "recharts";
import { seriesColour, seriesDashes } from "../../lib/colours";
import { latency } from "../../lib/format";

export const AXIS = {
  stroke: "var(--mantine-color-dimmed)",
  axisLine: { stroke: "var(--line)" },
  tickLine: false,
} as const;
export const GRID = { stroke: "var(--line)", strokeOpacity: 0.6 } as const;

/** The shape of a series that is there only for its chart's axes and tooltip. */
export const nothing = () => <g />;

/** The props of a scatter chart's y axis, which is logarithmic. */
export const latencyAxis = (ticks: number[], title: string): YAxisProps => ({
  ...AXIS,
  type: "number",
  dataKey: "y",
  scale: "log",
  domain: [ticks[0] ?? 1, ticks.at(-1) ?? 1],
  ticks,
  tickFormatter: (us) => latency(us).replace(" ", "\u00a0"),
  width: 72,
  label: { value: title, angle: -90, position: "insideLeft", textAnchor: "middle" },
});

export const lineStyle = (index: number) =>
  ({
    stroke: seriesColour(index),
    strokeDasharray: seriesDashes(index),
    strokeWidth: 1.75,
    isAnimationActive: false,
  }) as const;

export function Swatch({ index }: { index: number }) {
  return (
    <svg width={16} height={8} aria-hidden="true" style={{ flex: "none" }}>
      <line
        x1={0}
        x2={16}
        y1={4}
        y2={4}
        stroke={seriesColour(index)}
        strokeDasharray={seriesDashes(index)}
        strokeWidth={3}
      />
    </svg>
  );
}

export type Entry = { title: string; index: number; hint?: string };

export function Legend({
  entries,
  hidden,
  onToggle,
}: {
  entries: Entry[];
  hidden?: Set<number>;
  onToggle?: (index: number) => void;
}) {
  return (
    <div className="legend">
      {entries.map(({ title, index, hint }) => {
        const content = (
          <span key={index} data-legend data-hidden={hidden?.has(index) || undefined} title={hint}>
            <Swatch index={index} />
            {title}
          </span>
        );
        return onToggle ? (
          <UnstyledButton key={index} aria-pressed={!hidden?.has(index)} onClick={() => onToggle(index)}>
            {content}
          </UnstyledButton>
        ) : (
          content
        );
      })}
    </div>
  );
}

export function Tip({
  title,
  values,
  wide,
  children,
}: {
  title: string;
  wide?: boolean;
  values?: (Entry & { value: string })[];
  children?: ReactNode;
}) {
  return (
    <Paper withBorder shadow="sm" px={10} py={6} fz="xs" maw={wide ? "min(640px, 80vw)" : 300}>
      <Text size="xs" fw={600} c="bright">
        {title}
      </Text>
      {values?.map((entry) => (
        <Group key={entry.index} gap={6} wrap="nowrap">
          <Swatch index={entry.index} />
          <span style={{ flex: 1 }}>{entry.title}</span>
          <span className="figure">{entry.value}</span>
        </Group>
      ))}
      {children}
    </Paper>
  );
}
